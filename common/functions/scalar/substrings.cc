#include <algorithm>
#include <cstring>

#include "common/column/reshape.h"
#include "common/expr/switches.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/text/find.h"
#include "common/functions/text/utf8.h"

namespace hearth {
namespace {

using enum Param;

// Text whose positions count characters, or bytes if it is BINARY.
struct Sequence {
  std::string_view text;
  bool binary;

  int64_t size() const { return binary ? text.size() : CountCharacters(text); }
  std::string_view First(int64_t count) const {
    count = std::max<int64_t>(count, 0);
    return text.substr(0, binary ? count : BytesOfCharacters(text, count));
  }
  // `position` counts from 1, or back from the end if it is negative.
  std::string_view Cut(int64_t position, int64_t length = INT32_MAX) const {
    const int64_t start = position > 0 ? position - 1 : position < 0 ? size() + position : 0;
    return Sequence{text.substr(First(start).size()), binary}.First(length + std::min<int64_t>(start, 0));
  }
};

Sequence SequenceOf(const Row& row, size_t arg) { return {row.Text(arg), row.type(arg).Is(TypeId::kBinary)}; }

std::string_view Substring(const Row& row) {
  return SequenceOf(row, 0).Cut(row.Int(1), row.count() == 3 ? row.Int(2) : INT32_MAX);
}

// Up to `length` bytes from `start` of each row. Short pieces are copied as one vector, which the padding allows.
ColumnPtr CutBytes(const Column& column, size_t start, size_t length) {
  constexpr size_t kVector = 16;
  const Offset* bounds = column.offsets.data<Offset>();
  Array<Offset> offsets(column.size + 1);
  Array<char> characters(std::min(bounds[column.size] - bounds[0], column.size * length) + 1);
  const char* in = column.data.data<char>();
  Offset* ends = offsets.data();
  char* out = characters.data();
  size_t size = ends[0] = 0;
  for (size_t row = 0, rows = column.size; row < rows; ++row) {
    const size_t from = std::min(bounds[row] + start, bounds[row + 1]);
    const size_t count = std::min(length, bounds[row + 1] - from);
    count <= kVector ? std::memcpy(out + size, in + from, kVector) : std::memcpy(out + size, in + from, count);
    ends[row + 1] = size += count;
  }
  characters.Resize(size);
  return MakeText(column.size, offsets.Release(), characters.Release(), column.nulls);
}

ColumnPtr AllSubstrings(const Expr&, const EvalContext&, Args args) {
  const int64_t position = ConstantInteger(*args[1]).value_or(-1);
  const int64_t length = args.size() == 3 ? ConstantInteger(*args[2]).value_or(-1) : INT32_MAX;
  if (position < 0 || length < 0 || !IsFlatAscii(*args[0])) return nullptr;
  return CutBytes(*args[0], std::max<int64_t>(position - 1, 0), length);
}

StatusOr<ExprPtr> BindLeft(Call& call) { return call.Bind("substring", {call.args[0], MakeInt(1), call.args[1]}); }

std::string_view Right(std::string_view text, int32_t count) {
  return count <= 0 ? "" : Sequence{text, false}.Cut(-count);
}

std::string_view SubstringIndex(std::string_view text, std::string_view delimiter, int32_t count) {
  if (delimiter.empty() || count == 0) return "";
  size_t found = count > 0 ? text.npos : text.size();
  for (int64_t left = std::abs(int64_t{count}); left > 0; --left) {
    found = count > 0    ? PositionInBuffer(text, delimiter, found + 1)
            : found == 0 ? text.npos
                         : text.rfind(delimiter, found - 1);
    if (found == text.npos) return text;
  }
  return count > 0 ? text.substr(0, found) : text.substr(found + delimiter.size());
}

StatusOr<std::string_view> SplitPart(std::string_view text, std::string_view delimiter, int32_t part) {
  if (part == 0) return SqlError(kIndexOfZero, "The parts of split_part count from 1, or back from -1.");
  const auto end_of_part = [&](size_t begin) {
    return delimiter.empty() ? text.npos : PositionInBuffer(text, delimiter, begin);
  };
  int64_t skipped = part - int64_t{part > 0};
  if (part < 0) {
    for (size_t end = end_of_part(0); end != text.npos; end = end_of_part(end + delimiter.size())) ++skipped;
    if (++skipped < 0) return "";
  }
  size_t begin = 0;
  for (; skipped > 0; --skipped, begin += delimiter.size()) {
    if ((begin = end_of_part(begin)) == text.npos) return "";
  }
  return text.substr(begin, end_of_part(begin) - begin);
}

std::string Overlay(const Row& row) {
  const Sequence text = SequenceOf(row, 0);
  const int64_t length = row.count() == 4 && row.Int(3) >= 0 ? row.Int(3) : SequenceOf(row, 1).size();
  return absl::StrCat(text.First(row.Int(2) - 1), row.Text(1), text.Cut(row.Int(2) + length));
}

StatusOr<ExprPtr> BindOverlay(Call& call) {
  if (call.type(0).id() != call.type(1).id()) return call.Mismatch(1, call.type(0).ToSql());
  return call.Make(call.type(0).id());
}

template <bool kLeft>
StatusOr<std::string_view> Pad(const Row& row) {
  const bool binary = row.call().type.Is(TypeId::kBinary);
  const Sequence text{row.Text(0), binary};
  const Sequence pad{row.count() == 3 ? row.Text(2) : binary ? std::string_view("\0", 1) : " ", binary};
  const int64_t missing = row.Int(1) - text.size();
  if (missing <= 0 || pad.text.empty()) return text.First(row.Int(1));
  const int64_t copies = pad.text.size() == 1 ? missing : missing / pad.size();
  HEARTH_RETURN_IF_ERROR(CheckTextSize(Int128{copies} * pad.text.size()));
  std::string& result = row.scratch();
  if (!kLeft) result += text.text;
  if (pad.text.size() == 1) {
    result.append(copies, pad.text[0]);
  } else {
    for (int64_t i = 0; i < copies; ++i) result += pad.text;
    result += pad.First(missing % pad.size());
  }
  return kLeft ? result += text.text : result;
}

StatusOr<ExprPtr> BindPad(Call& call) {
  const bool binary = call.Is(0, TypeId::kBinary) && (call.count() == 2 || call.Is(2, TypeId::kBinary));
  return call.Make(binary ? TypeId::kBinary : TypeId::kString);
}

// The text is the last argument, and the characters to remove may come before it.
template <bool kLeft, bool kRight>
std::string_view Trim(const Row& row) {
  std::string_view text = row.Text(row.count() - 1);
  const std::string_view unwanted = row.count() == 2 ? row.Text(0) : " ";
  if (unwanted.size() == 1 && (unwanted[0] & 0x80) == 0) {
    while (kLeft && text.starts_with(unwanted[0])) text.remove_prefix(1);
    while (kRight && text.ends_with(unwanted[0])) text.remove_suffix(1);
    return text;
  }
  for (std::string_view rest = text; kLeft && !rest.empty() && unwanted.contains(TakeCharacter(rest));) text = rest;
  while (kRight && !text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && (text[last] & 0xC0) == 0x80) --last;
    if (!unwanted.contains(text.substr(last))) break;
    text = text.substr(0, last);
  }
  return text;
}

StatusOr<ExprPtr> BindBtrim(Call& call) {
  std::reverse(call.args.begin(), call.args.end());
  return call.MakeAs("trim", TypeId::kString);
}

// The arguments from `first` stay BINARY if all are, and otherwise become strings.
StatusOr<ExprPtr> BindOnText(Call& call, size_t first, Switch gives_string) {
  const auto is_binary = [](const ExprPtr& arg) { return arg->type.Is(TypeId::kBinary); };
  if (!call.context().Has(gives_string) && call.count() > first &&
      std::all_of(call.args.begin() + first, call.args.end(), is_binary))
    return call.Make(TypeId::kBinary);
  for (size_t i = first; i < call.count(); ++i) HEARTH_RETURN_IF_ERROR(call.Coerce(i, kString));
  return call.Make(TypeId::kString);
}

StatusOr<ExprPtr> BindConcat(Call& call) {
  if (std::any_of(call.args.begin(), call.args.end(),
                  [](const ExprPtr& arg) { return arg->type.Is(TypeId::kArray); })) {
    HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
    return call.MakeAs("concat_arrays", type);
  }
  // a || b || c copies each part once.
  if (call.count() > 0 && call.args[0]->IsCall("concat") && !call.args[0]->args.empty()) {
    const ExprPtr head = call.args[0];
    call.args.erase(call.args.begin());
    call.args.insert(call.args.begin(), head->args.begin(), head->args.end());
  }
  return BindOnText(call, 0, Switch::kConcatGivesString);
}

// Short text is copied as one vector, which the padding of both buffers allows.
void AppendFromBuffer(std::string_view text, Array<char>& out) {
  constexpr size_t kVector = 32;
  out.Resize(out.size() + text.size());
  char* target = out.end() - text.size();
  text.size() <= kVector ? std::memcpy(target, text.data(), kVector) : std::memcpy(target, text.data(), text.size());
}

// With `kSeparated`, the first argument goes between the others, and those that are NULL are skipped.
template <bool kSeparated>
ColumnPtr JoinAll(const Expr& call, const EvalContext& context, Args args) {
  if (std::ranges::any_of(args, [](const ColumnPtr& arg) { return arg->storage != Storage::kText; })) return nullptr;
  const size_t rows = args[0]->size;
  const Buffer nulls = CombinedNulls(kSeparated ? args.first(1) : args);
  Row row(call, context);
  row.Load(args);
  Array<Offset> offsets(rows + 1);
  Array<char> characters;
  characters.Reserve((rows + 1) * sizeof(uint64_t));
  offsets[0] = 0;
  for (size_t i = 0; i < rows; offsets[++i] = characters.size()) {
    if (nulls && nulls.data()[i]) continue;
    row.MoveTo(i);
    for (size_t arg = kSeparated, joined = 0; arg < args.size(); ++arg) {
      if (kSeparated && row.IsNull(arg)) continue;
      if (kSeparated && joined++ > 0) AppendFromBuffer(row.Text(0), characters);
      AppendFromBuffer(row.Text(arg), characters);
    }
  }
  return MakeText(rows, offsets.Release(), characters.Release(), nulls);
}

StatusOr<Kernel> MakeConcatKernel(const Expr& call, const EvalContext& context) {
  return [call, context](const KernelInput& input) {
    return input.args.empty() ? MakeConstant(call.type, Value::Text(""), input.rows)
                              : JoinAll<false>(call, context, input.args);
  };
}

StatusOr<ExprPtr> BindConcatWs(Call& call) {
  for (size_t i = 1; i < call.count(); ++i) {
    HEARTH_RETURN_IF_ERROR(call.Coerce(i, call.Is(i, TypeId::kArray) ? kStringArray : kString));
  }
  return call.MakeAs(call.name(), TypeId::kString, call.args[0]->nullable, EvalMode::kAnsi);
}

void ConcatWs(const Row& row, ColumnBuilder& out) {
  if (row.IsNull(0)) return out.AppendNull();
  std::string& result = row.scratch();
  std::string_view separator;
  for (size_t arg = 1; arg < row.count(); ++arg) {
    if (row.IsNull(arg)) continue;
    const Elements parts =
        row.type(arg).IsNested() ? row.List(arg) : Elements{row.column(arg), row.index(), row.index() + 1};
    for (size_t i = parts.begin; i < parts.end; ++i) {
      if (!parts.column.IsNull(i)) result.append(std::exchange(separator, row.Text(0))).append(parts.column.TextAt(i));
    }
  }
  out.AppendText(result);
}

Status Elt(const Row& row, ColumnBuilder& out) {
  if (!row.IsNull(0) && (row.Int(0) < 1 || row.Int(0) >= row.count())) {
    return SqlError(kInvalidIndex, "elt was asked for number {} of {} values.", row.Int(0), row.count() - 1);
  }
  row.IsNull(0) ? out.AppendNull() : out.AppendFrom(row.column(row.Int(0)), row.index());
  return OkStatus();
}

StatusOr<std::string> Repeat(std::string_view text, int32_t count) {
  HEARTH_RETURN_IF_ERROR(CheckTextSize(Int128{count} * static_cast<int64_t>(text.size())));
  std::string result;
  result.reserve(std::max(count, 0) * text.size());
  for (int32_t i = 0; i < count && !text.empty(); ++i) result += text;
  return result;
}

StatusOr<std::string> Space(int32_t count) { return Repeat(" ", count); }

StatusOr<std::string_view> Replace(const Row& row) {
  std::string_view text = row.Text(0);
  const std::string_view old = row.Text(1), replacement = row.count() == 3 ? row.Text(2) : "";
  std::string& result = row.scratch();
  for (size_t found = 0; !old.empty() && (found = PositionInBuffer(text, old)) != text.npos;
       text.remove_prefix(found + old.size())) {
    result.append(text.substr(0, found)).append(replacement);
    HEARTH_RETURN_IF_ERROR(CheckTextSize(result.size()));
  }
  return result.empty() ? text : result.append(text);
}

constexpr Definition kPad = Takes(kText, kInt, kText).Optional(1).BoundBy(BindPad);
constexpr Definition kTrim = Takes(kString, kString).Optional(1);

constexpr Builtin kFunctions[] = {
    {"substring substr",
     Takes(kText, kInt, kInt).Optional(1).ByRow<Substring>().Gives(kAny).Trying(AllSubstrings),
     {"The part from a position, which counts from 1 or back from -1, with an optional length.",
      "substring('hearth', 2, 3)", "ear"}},
    {"left", Takes(kText, kInt).BoundBy(BindLeft), {"The first characters.", "left('hearth', 2)", "he"}},
    {"right", Vectorize<Right>(), {"The last characters.", "right('hearth', 2)", "th"}},
    {"substring_index",
     Vectorize<SubstringIndex>(),
     {"What precedes the nth delimiter, or follows the nth from the end.", "substring_index('a.b.c', '.', -2)", "b.c"}},
    {"split_part",
     Vectorize<SplitPart>(),
     {"The nth of the parts between delimiters.", "split_part('a.b.c', '.', 2)", "b"}},
    {"overlay",
     Takes(kText, kText, kInt, kInt).Optional(1).BoundBy(BindOverlay).ByRow<Overlay>(),
     {"Writes the second string over the first, from a position.", "overlay('hearth', 'AR', 3)", "heARth"}},
    {"lpad", kPad.ByRow<Pad<true>>(), {"Pads on the left, or cuts, to a length.", "lpad('7', 3, '0')", "007"}},
    {"rpad", kPad.ByRow<Pad<false>>(), {"Pads on the right, or cuts, to a length.", "rpad('7', 4, 'ab')", "7aba"}},
    {"trim",
     kTrim.ByRow<Trim<true, true>>(),
     {"Removes spaces, or the characters given first, from both ends.", "trim('  a b ')", "a b"}},
    {"ltrim", kTrim.ByRow<Trim<true, false>>(), {"Trims the left end.", "ltrim('0', '0070')", "70"}},
    {"rtrim", kTrim.ByRow<Trim<false, true>>(), {"Trims the right end.", "rtrim('0', '0070')", "007"}},
    {"btrim",
     kTrim.BoundBy(BindBtrim),
     {"Removes spaces, or the characters given second, from both ends.", "btrim('0070', '0')", "7"}},
    {"concat ||",
     kTakesAnything.BoundBy(BindConcat).ByKernel(MakeConcatKernel),
     {"Joins strings, or arrays.", "concat('a', 1, 'b')", "a1b"}},
    {"concat_ws",
     Takes(kString, kAny)
         .Optional(1)
         .Variadic()
         .BoundBy(BindConcatWs)
         .ByRow<ConcatWs>()
         .Trying(JoinAll<true>)
         .SeesNulls(),
     {"Joins strings with a separator, skipping NULLs.", "concat_ws('-', 'a', NULL, array('b', 'c'))", "a-b-c"}},
    {"elt",
     Takes(kInt, kAny)
         .Variadic()
         .BoundBy([](Call& call) { return BindOnText(call, 1, Switch::kEltGivesString); })
         .ByRow<Elt>()
         .SeesNulls()
         .OrNull()
         .FailsOnlyInAnsi(),
     {"The nth of the strings that follow.", "elt(2, 'a', 'b')", "b"}},
    {"repeat", Vectorize<Repeat>(), {"A string, n times.", "repeat('ab', 2)", "abab"}},
    {"space", Vectorize<Space>(), {"So many spaces.", "length(space(3))", "3"}},
    {"replace",
     Takes(kString, kString, kString).Optional(1).ByRow<Replace>(),
     {"Replaces, or removes, each occurrence of a string.", "replace('a-b-c', '-', '+')", "a+b+c"}},
};

}  // namespace

Family SubstringFunctions() { return {"Cutting and joining text", kFunctions}; }

}  // namespace hearth
