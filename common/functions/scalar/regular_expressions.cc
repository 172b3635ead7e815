#include "common/column/selection.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/maps.h"
#include "common/functions/text/regex.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/utf8.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kInvalidReplacement{"INVALID_REGEXP_REPLACE", "22023", ErrorKind::kRuntime};

// The pattern in argument `arg`, set to search the text in the first.
StatusOr<Regex*> RegexOf(const Row& row, size_t arg = 1) {
  HEARTH_ASSIGN_OR_RETURN(
      Regex * regex, (row.State<std::array<LastCompiled<Regex>, 2>>()[arg - 1].Get(row.Text(arg), Regex::Compile)));
  regex->Reset(row.Text(0));
  return regex;
}

// Null if there is none.
StatusOr<Regex*> FirstMatch(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(Regex * regex, RegexOf(row));
  HEARTH_ASSIGN_OR_RETURN(const bool found, regex->Next());
  return found ? regex : nullptr;
}

StatusOr<std::string_view> WantedGroup(const Row& row, const Regex& regex) {
  const int64_t group = row.count() == 3 ? row.Int(2) : 1;
  if (group >= 0 && group <= regex.group_count()) return regex.Group(static_cast<int>(group));
  return SqlError(kInvalidParameter, "The pattern {} has groups 0 to {}, and no group {}.", row.Describe(1),
                  regex.group_count(), group);
}

StatusOr<bool> Matches(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const Regex* match, FirstMatch(row));
  return match != nullptr;
}

StatusOr<std::string_view> Extract(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const Regex* match, FirstMatch(row));
  return match ? WantedGroup(row, *match) : "";
}

StatusOr<std::optional<std::string_view>> Substring(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const Regex* match, FirstMatch(row));
  return match && !match->Group(0).empty() ? std::optional(match->Group(0)) : std::nullopt;
}

StatusOr<int32_t> Position(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const Regex* match, FirstMatch(row));
  return match ? static_cast<int32_t>(CountCharacters(row.Text(0).substr(0, match->match_begin())) + 1) : 0;
}

template <typename Visitor>
Status ForEachMatch(const Row& row, size_t start, Visitor visit) {
  HEARTH_ASSIGN_OR_RETURN(Regex * regex, RegexOf(row));
  for (regex->Reset(row.Text(0), start);;) {
    HEARTH_ASSIGN_OR_RETURN(const bool found, regex->Next());
    if (!found) return OkStatus();
    HEARTH_RETURN_IF_ERROR(visit(*regex));
  }
}

StatusOr<int32_t> Count(const Row& row) {
  int32_t count = 0;
  HEARTH_RETURN_IF_ERROR(ForEachMatch(row, 0, [&](const Regex&) { return ++count, OkStatus(); }));
  return count;
}

Status ExtractAll(const Row& row, ColumnBuilder& out) {
  HEARTH_RETURN_IF_ERROR(ForEachMatch(row, 0, [&](const Regex& match) {
    const StatusOr<std::string_view> group = WantedGroup(row, match);
    if (group.ok()) out.child(0).AppendText(*group);
    return group.status();
  }));
  out.CloseNested();
  return OkStatus();
}

// After a $. As many digits count as name a group. Negative if none is named.
int ScanGroupReference(TextScanner& scanner, const Regex& regex) {
  if (scanner.Accept('{')) {
    const std::string name(scanner.Take(scanner.rest().find('}')));
    return scanner.Accept('}') ? regex.GroupNamed(name) : -1;
  }
  int group = -1;
  for (; scanner.DigitsAhead() > 0; scanner.Skip(1)) {
    const int longer = std::max(group, 0) * 10 + (scanner.rest()[0] - '0');
    if (longer > regex.group_count()) break;
    group = longer;
  }
  return group;
}

Status AppendReplacement(std::string_view replacement, const Regex& match, std::string& out) {
  for (TextScanner scanner(replacement); !scanner.done();) {
    const bool is_group = scanner.Accept('$');
    const int group = is_group ? ScanGroupReference(scanner, match) : 0;
    if (group < 0 || (!is_group && scanner.Accept('\\') && scanner.done())) {
      return SqlError(kInvalidReplacement,
                      "In the replacement '{}', $ must name a group, and \\ must precede a character.", replacement);
    }
    out += is_group ? match.Group(group) : scanner.Take(1);
  }
  return CheckTextSize(out.size());
}

StatusOr<ExprPtr> BindReplace(Call& call) {
  if (call.count() == 4) {
    HEARTH_ASSIGN_OR_RETURN(const Value start, call.Constant(3));
    if (!start.is_null() && start.integer() <= 0)
      return SqlError(kValueOutOfRange, "The position of `regexp_replace` counts from 1.");
  }
  return call.Make(TypeId::kString);
}

StatusOr<std::string_view> Replace(const Row& row) {
  const std::string_view text = row.Text(0);
  const size_t start = row.count() == 4 ? BytesOfCharacters(text, row.Int(3) - 1) : 0;
  if (row.count() == 4 && row.Int(3) > 1 && start == text.size()) return text;
  std::string& result = row.scratch();
  size_t copied = 0;
  const std::string_view replacement = row.Text(2);
  const bool is_plain = std::ranges::none_of(replacement, [](char c) { return c == '$' || c == '\\'; });
  HEARTH_RETURN_IF_ERROR(ForEachMatch(row, start, [&](const Regex& match) {
    result += text.substr(copied, match.match_begin() - copied);
    copied = match.match_end();
    return is_plain ? CheckTextSize((result += replacement).size()) : AppendReplacement(replacement, match, result);
  }));
  return result += text.substr(copied);
}

Status Split(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(Regex * regex, RegexOf(row));
  HEARTH_ASSIGN_OR_RETURN(std::vector<std::string_view> parts,
                          regex->Split(row.Text(0), row.count() == 3 ? row.Int(2) : -1));
  // An empty pattern gives the characters, with nothing after them.
  if (row.Text(1).empty() && parts.size() > 1 && parts.back().empty()) parts.pop_back();
  for (const std::string_view part : parts) out.child(0).AppendText(part);
  out.CloseNested();
  return OkStatus();
}

// At one byte, without a branch for each part.
ColumnPtr SplitAll(const Expr&, const EvalContext&, Args args) {
  if (!args[1]->is_constant() || args[1]->IsNull(0) || (args.size() == 3 && ConstantInteger(*args[2]).value_or(1) > 0))
    return nullptr;
  const std::string literal = Regex::LiteralOf(args[1]->TextAt(0));
  if (literal.size() != 1) return nullptr;
  const ColumnPtr text = Flatten(args[0]);
  const Offset* bounds = text->offsets.data<Offset>();
  const char *in = text->data.data<char>() + bounds[0], separator = literal[0];
  const size_t bytes = bounds[text->size] - bounds[0];
  if (bytes == 0 || bytes > UINT32_MAX) return nullptr;
  const Buffer is_separator = Buffer::Allocate(bytes), kept = Buffer::Allocate(bytes);
  Simd().in_range(in, 1, bytes, {separator, separator}, false, is_separator.data());
  const Selection separators = Selection::FromMask(is_separator, bytes);
  Simd().compress(in, 1, separators.Complement().mask().data(), bytes, kept.data());
  const Rows places = separators.rows();
  Array<Offset> lists(text->size + 1), parts(places.size() + text->size + 1);
  lists[0] = parts[0] = 0;
  for (size_t row = 0, passed = 0; row < text->size; ++row) {
    const size_t end = bounds[row + 1] - bounds[0];
    for (; passed < places.size() && places[passed] < end; ++passed) parts[row + passed + 1] = places[passed] - passed;
    parts[lists[row + 1] = row + passed + 1] = end - passed;
  }
  const size_t count = parts.size() - 1;
  return MakeList(text->size, lists.Release(), MakeText(count, parts.Release(), kept), text->nulls);
}

StatusOr<ExprPtr> BindStringArray(Call& call) {
  return call.Make(Type::Array(TypeId::kString, call.name() != "split"));
}

StatusOr<ExprPtr> BindStrToMap(Call& call) {
  if (call.count() < 2) call.args.push_back(MakeString(","));
  if (call.count() < 3) call.args.push_back(MakeString(":"));
  return CheckingKeys(call.Make(Type::Map(TypeId::kString, TypeId::kString)));
}

Status StrToMap(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(Regex * between_pairs, RegexOf(row, 1));
  HEARTH_ASSIGN_OR_RETURN(Regex * within_pair, RegexOf(row, 2));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string_view> pairs, between_pairs->Split(row.Text(0), -1));
  ColumnBuilder& entries = out.child(0);
  for (const std::string_view pair : pairs) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string_view> parts, within_pair->Split(pair, 2));
    entries.child(0).AppendText(parts[0]);
    parts.size() == 2 ? entries.child(1).AppendText(parts[1]) : entries.child(1).AppendNull();
    entries.CloseNested();
  }
  out.CloseNested();
  return OkStatus();
}

constexpr Definition kSearch = Takes(kString, kString);
constexpr Definition kSearchWithNumber = Takes(kString, kString, kInt).Optional(1);

constexpr Builtin kFunctions[] = {
    {"rlike regexp regexp_like",
     kSearch.ByRow<Matches>(),
     {"Whether a pattern matches anywhere.", "'hearth' RLIKE 'a.t'", "true"}},
    {"regexp_extract",
     kSearchWithNumber.ByRow<Extract>(),
     {"A group of the first match; group 1 unless one is given.", "regexp_extract('a-12', '([0-9]+)')", "12"}},
    {"regexp_extract_all",
     kSearchWithNumber.BoundBy(BindStringArray).ByRow<ExtractAll>(),
     {"A group of every match.", "regexp_extract_all('1,23', '[0-9]+', 0)", "[1, 23]"}},
    {"regexp_substr", kSearch.ByRow<Substring>(), {"The first match, or NULL.", "regexp_substr('hearth', 'a.')", "ar"}},
    {"regexp_instr",
     kSearchWithNumber.ByRow<Position>(),
     {"Where the first match starts; 0 if nowhere.", "regexp_instr('hearth', 'a.')", "3"}},
    {"regexp_count", kSearch.ByRow<Count>(), {"How many matches there are.", "regexp_count('hearth', 'h')", "2"}},
    {"regexp_replace",
     Takes(kString, kString, kString, kInt).Optional(1).BoundBy(BindReplace).ByRow<Replace>(),
     {"Replaces every match. `$1` stands for a group.", "regexp_replace('ab', '(a)(b)', '$2$1')", "ba"}},
    {"split",
     kSearchWithNumber.BoundBy(BindStringArray).ByRow<Split>().Trying(SplitAll),
     {"The parts between matches, up to an optional limit.", "split('a, b,c', ', ?')", "[a, b, c]"}},
    {"str_to_map",
     Takes(kString, kString, kString).Optional(2).BoundBy(BindStrToMap).ByRow<StrToMap>(),
     {"A map, split between pairs and within them by two patterns.", "str_to_map('a:1,b:2')", "{a -> 1, b -> 2}"}},
};

}  // namespace

Family RegexFunctions() { return {"Regular expressions", kFunctions}; }

}  // namespace hearth
