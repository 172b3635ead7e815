#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/column/reshape.h"
#include "common/functions/families.h"
#include "common/functions/text/find.h"
#include "common/functions/text/utf8.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadEscape{"INVALID_FORMAT.ESC_IN_THE_MIDDLE", "42601", ErrorKind::kAnalysis};
constexpr ErrorClass kBadEscapeCharacter{"INVALID_ESCAPE_CHAR", "42604", ErrorKind::kAnalysis};

// Rewrites a LIKE pattern so that its escape character is a backslash.
StatusOr<std::string> WithBackslashEscape(std::string_view pattern, std::string_view escape) {
  std::string result;
  for (std::string_view rest = pattern; !rest.empty();) {
    std::string_view c = TakeCharacter(rest);
    const bool escaped = c == escape;
    if (escaped) c = rest.empty() ? "" : TakeCharacter(rest);
    if (escaped && c != "%" && c != "_" && c != escape) {
      return SqlError(kBadEscape, "In the pattern '{}', the escape character must precede %, _ or itself.", pattern);
    }
    if (c == "\\" || (escaped && (c == "%" || c == "_"))) result += '\\';
    result += c;
  }
  return result;
}

// Matches text that lies in a Buffer.
class LikePattern {
 public:
  static StatusOr<LikePattern> Compile(std::string_view pattern) {
    HEARTH_RETURN_IF_ERROR(WithBackslashEscape(pattern, "\\").status());
    LikePattern like;
    like.runs_.emplace_back();
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] == '%') {
        like.runs_.emplace_back();
      } else {
        like.has_wildcard_ |= pattern[i] == '_';
        if (pattern[i] == '\\' && i + 1 < pattern.size()) {
          like.runs_.back() += pattern[++i];
        } else {
          like.runs_.back() += pattern[i] == '_' ? kAnyCharacter : pattern[i];
        }
      }
    }
    for (const std::string& run : like.runs_) {
      for (const std::string_view piece : absl::StrSplit(run, kAnyCharacter)) {
        if (piece.size() > like.longest_piece_.size()) like.longest_piece_ = piece;
      }
    }
    return like;
  }

  bool Matches(std::string_view text) const { return has_wildcard_ ? MatchesWildcards(text) : MatchesRuns(text); }

  // A byte for each row of a flat column.
  Buffer MatchAll(const Column& column) const {
    Buffer result = Buffer::Filled(column.size, 0);
    uint8_t* out = result.data();
    const bool anchored = !runs_.front().empty() || !runs_.back().empty();
    const bool only_contains = !anchored && !has_wildcard_ && runs_.size() == 3;
    if (longest_piece_.empty() || (anchored && (runs_.size() == 1 || !has_wildcard_))) {
      for (size_t row = 0; row < column.size; ++row) out[row] = Matches(column.FlatTextAt(row));
      return result;
    }
    // One search through all the characters finds the rows that are worth a closer look.
    const Offset* offsets = column.offsets.data<Offset>();
    const char* characters = column.data.data<char>();
    const char* end = characters + offsets[column.size];
    for (size_t row = 0; row < column.size; ++row) {
      const char* found = FindInBuffer(characters + offsets[row], end, longest_piece_);
      if (found == end) break;
      while (characters + offsets[row + 1] <= found) ++row;
      out[row] = found + longest_piece_.size() <= characters + offsets[row + 1] &&
                 (only_contains || Matches(column.FlatTextAt(row)));
    }
    return result;
  }

 private:
  // Stands for _ in a run. No UTF-8 has this byte.
  static constexpr char kAnyCharacter = '\xff';

  bool MatchesRuns(std::string_view text) const {
    const std::string& first = runs_[0];
    if (runs_.size() == 1) return text == first;
    if (!first.empty() && (text.empty() || text[0] != first[0] || !text.starts_with(first))) return false;
    return MatchesFrom(1, text.substr(first.size()));
  }

  // For text that follows a %. Taking each run at its first occurrence leaves the most for the others.
  bool MatchesFrom(size_t run, std::string_view text) const {
    const char* end = text.data() + text.size();
    for (; run + 1 < runs_.size(); ++run) {
      if (runs_[run].empty()) continue;
      const char* found = FindInBuffer(text.data(), end, runs_[run]);
      if (found == end) return false;
      text = {found + runs_[run].size(), end};
    }
    return runs_.back().empty() || text.ends_with(runs_.back());
  }

  static std::optional<std::string_view> AfterRun(std::string_view run, std::string_view text) {
    for (const char c : run) {
      if (text.empty() || (c != kAnyCharacter && c != text[0])) return std::nullopt;
      text.remove_prefix(c == kAnyCharacter && (text[0] & 0x80) ? BytesOfCharacters(text, 1) : 1);
    }
    return text;
  }

  bool MatchesWildcards(std::string_view text) const {
    for (size_t run = 0; run < runs_.size();) {
      const std::optional<std::string_view> rest = AfterRun(runs_[run], text);
      if (rest && (run + 1 < runs_.size() || rest->empty())) {
        text = *rest;
        ++run;
      } else if (run == 0 || text.empty()) {
        return false;
      } else {
        TakeCharacter(text);
        const std::string& wanted = runs_[run];
        if (!wanted.empty() && wanted[0] != kAnyCharacter)
          text.remove_prefix(std::min(text.find(wanted[0]), text.size()));
      }
    }
    return true;
  }

  std::vector<std::string> runs_;  // What lies between the % signs.
  std::string longest_piece_;      // Of those between any wildcards.
  bool has_wildcard_ = false;
};

StatusOr<bool> Like(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const LikePattern* pattern,
                          row.State<LastCompiled<LikePattern>>().Get(row.Text(1), LikePattern::Compile));
  return pattern->Matches(row.Text(0));
}

StatusOr<Kernel> MakeLikeKernel(const Expr& call, const EvalContext& context) {
  Kernel by_row = MakeRowKernel(LoopOver<Like>, call, context);
  if (!call.args[1]->is_literal() || call.args[1]->value.is_null()) return by_row;
  HEARTH_ASSIGN_OR_RETURN(LikePattern pattern, LikePattern::Compile(call.args[1]->value.text()));
  return [pattern](const KernelInput& input) {
    const ColumnPtr text = Flatten(input.args[0]);
    return MakeBooleans(input.rows, pattern.MatchAll(*text), text->nulls);
  };
}

StatusOr<ExprPtr> BindLike(Call& call) {
  if (call.count() == 3) {
    HEARTH_ASSIGN_OR_RETURN(const Value escape, call.Constant(2));
    if (CountCharacters(escape.text()) != 1)
      return SqlError(kBadEscapeCharacter, "The escape of LIKE must be one character.");
    if (escape.text() != "\\")
      call.args[1] = MakeCall("like_escape", TypeId::kString, {call.args[1], call.args[2]}, call.args[1]->nullable);
    call.args.pop_back();
  }
  for (size_t i = 0; call.name() == "ilike" && i < 2; ++i) {
    HEARTH_ASSIGN_OR_RETURN(call.args[i], call.Bind("lower", {call.args[i]}));
  }
  return MakePredicate("like", call.args);
}

// With a literal these become LIKE, which is the one that is pushed down and searches whole buffers.
StatusOr<ExprPtr> BindAffixTest(Call& call) {
  const Expr& part = *call.args[1];
  if (!call.Is(0, TypeId::kString) || !part.type.Is(TypeId::kString) || !part.is_literal() || part.value.is_null()) {
    return call.Make(TypeId::kBoolean);
  }
  const std::string escaped = absl::StrReplaceAll(part.value.text(), {{"\\", "\\\\"}, {"%", "\\%"}, {"_", "\\_"}});
  const std::string pattern =
      absl::StrCat(call.name() == "startswith" ? "" : "%", escaped, call.name() == "endswith" ? "" : "%");
  return MakePredicate("like", {call.args[0], MakeString(pattern)});
}

bool Contains(const Row& row) { return PositionInBuffer(row.Text(0), row.Text(1)) != std::string_view::npos; }
bool StartsWith(const Row& row) { return row.Text(0).starts_with(row.Text(1)); }
bool EndsWith(const Row& row) { return row.Text(0).ends_with(row.Text(1)); }

int32_t PositionOf(std::string_view part, std::string_view text, int64_t start) {
  if (start < 1) return 0;
  if (part.empty()) return 1;
  const size_t found = PositionInBuffer(text, part, BytesOfCharacters(text, start - 1));
  return found == text.npos ? 0 : static_cast<int32_t>(CountCharacters(text.substr(0, found)) + 1);
}

std::optional<int32_t> Locate(const Row& row) {
  if (row.count() == 3 && row.IsNull(2)) return 0;
  if (row.IsNull(0) || row.IsNull(1)) return std::nullopt;
  return PositionOf(row.Text(0), row.Text(1), row.count() == 3 ? row.Int(2) : 1);
}

int32_t Instr(std::string_view text, std::string_view part) { return PositionOf(part, text, 1); }

int32_t FindInSet(std::string_view item, std::string_view list) {
  int32_t position = 0;
  for (const std::string_view candidate : absl::StrSplit(list, ',')) {
    ++position;
    if (candidate == item) return position;
  }
  return 0;
}

constexpr Definition kLike = Takes(kString, kString, kString).Optional(1).BoundBy(BindLike);
constexpr Definition kAffixTest = Takes(kText, kText).BoundBy(BindAffixTest);

constexpr Builtin kFunctions[] = {
    {"like_escape", Vectorize<WithBackslashEscape>().Internal()},
    {"like",
     kLike.ByKernel(MakeLikeKernel),
     {"Whether text matches a pattern, in which `%` is any text and `_` any character.", "'hearth' LIKE 'h_a%'",
      "true"}},
    {"ilike", kLike, {"LIKE, ignoring case.", "'Hearth' ILIKE 'h%'", "true"}},
    {"contains",
     kAffixTest.ByRow<Contains>(),
     {"Whether the second string is in the first.", "contains('hearth', 'art')", "true"}},
    {"startswith",
     kAffixTest.ByRow<StartsWith>(),
     {"Whether the first string begins with the second.", "startswith('hearth', 'he')", "true"}},
    {"endswith",
     kAffixTest.ByRow<EndsWith>(),
     {"Whether the first string ends with the second.", "endswith('hearth', 'he')", "false"}},
    {"locate position",
     Takes(kString, kString, kInt).Optional(1).ByRow<Locate>().SeesNulls(),
     {"Where the first string occurs in the second, from an optional start; 0 if nowhere.", "locate('h', 'hearth', 2)",
      "6"}},
    {"instr",
     Vectorize<Instr>(),
     {"Where the second string occurs in the first; 0 if nowhere.", "instr('hearth', 'art')", "3"}},
    {"find_in_set",
     Vectorize<FindInSet>(),
     {"The position of a string in a comma-separated list.", "find_in_set('b', 'a,b,c')", "2"}},
};

}  // namespace

Family SearchFunctions() { return {"Searching text", kFunctions}; }

}  // namespace hearth
