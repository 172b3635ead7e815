#include <utf8proc.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/column/lengths.h"
#include "common/column/reshape.h"
#include "common/functions/families.h"
#include "common/functions/text/ascii.h"
#include "common/functions/text/characters.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/utf8.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kInvalidUtf8{"INVALID_UTF8_STRING", "22029", ErrorKind::kIllegalArgument};
constexpr ErrorClass kNotOneCharacter{"DATATYPE_MISMATCH.INPUT_SIZE_NOT_ONE", "42K09", ErrorKind::kAnalysis};

std::u32string Decode(std::string_view text) {
  std::u32string code_points;
  while (!text.empty()) code_points += TakeCodePoint(text);
  return code_points;
}

bool IsCased(char32_t c) { return utf8proc_isupper(c) || utf8proc_islower(c); }

// Gives ASCII letters the case, and copies other bytes. It may overrun both buffers by less than their padding.
void ConvertAscii(bool upper, const char* in, size_t size, char* out) {
  constexpr size_t kBlock = 32;
  const char first = upper ? 'a' : 'A';
  for (size_t block = 0; block < size; block += kBlock) {
#pragma GCC ivdep
    for (size_t i = block; i < block + kBlock; ++i)
      out[i] = in[i] ^ (static_cast<uint8_t>(in[i] - first) < 26 ? 0x20 : 0);
  }
}

// A small letter that folds to several characters, such as ß, also has those in upper and title case. None for others.
std::u32string Expansion(char32_t c) {
  utf8proc_int32_t folded[3];
  const auto code = static_cast<utf8proc_int32_t>(c);
  const auto count = utf8proc_decompose_char(code, folded, std::ssize(folded), UTF8PROC_CASEFOLD, nullptr);
  if (count < 2 || utf8proc_category(code) == UTF8PROC_CATEGORY_LU) return {};
  return {folded, folded + count};
}

void AppendUpper(char32_t c, std::string& out) {
  const std::u32string several = Expansion(c);
  if (several.empty()) AppendCodePoint(utf8proc_toupper(c), out);
  for (const char32_t part : several) AppendCodePoint(utf8proc_toupper(part), out);
}

void AppendTitle(char32_t c, std::string& out) {
  // Greek letters with an iota below have a title case of their own.
  const bool is_simple = c < 0x80 || utf8proc_category(utf8proc_totitle(c)) == UTF8PROC_CATEGORY_LT;
  const std::u32string several = is_simple ? U"" : Expansion(c);
  AppendCodePoint(utf8proc_totitle(several.empty() ? c : several[0]), out);
  for (size_t i = 1; i < several.size(); ++i) AppendCodePoint(several[i], out);
}

void AppendLower(char32_t previous, char32_t c, std::string_view rest, std::string& out) {
  const bool final_sigma = c == U'Σ' && IsCased(previous) && (rest.empty() || !IsCased(TakeCodePoint(rest)));
  AppendCodePoint(final_sigma ? U'ς' : utf8proc_tolower(c), out);
  if (c == U'İ') out += "\u0307";
}

// All the bytes are converted at once as if they were ASCII, and then the other characters are put right.
ColumnPtr ChangeCase(bool upper, const Column& text) {
  const Offset* bounds = text.offsets.data<Offset>();
  const std::string_view all(text.data.data<char>() + bounds[0], bounds[text.size] - bounds[0]);
  Array<char> converted(all.size() + 1), result;
  ConvertAscii(upper, all.data(), all.size(), converted.data());
  Array<Offset> offsets(text.size + 1);
  offsets[0] = 0;
  std::string mapped;
  char32_t previous = 0;
  size_t copied = 0;  // `result` stands for so many bytes. It is only needed once a character changes its length.
  for (size_t row = 0, next = AsciiPrefix(all); row < text.size; ++row) {
    const size_t begin = bounds[row] - bounds[0], end = bounds[row + 1] - bounds[0];
    while (next < end) {
      std::string_view rest = all.substr(next, end - next);
      const char32_t c = TakeCodePoint(rest);
      const size_t after = end - rest.size();
      previous = next == begin ? 0 : all[next - 1] & 0x80 ? previous : all[next - 1];
      mapped.clear();
      upper ? AppendUpper(c, mapped) : AppendLower(previous, c, rest, mapped);
      previous = c;
      if (mapped.size() == after - next) {
        mapped.copy(converted.data() + next, mapped.size());
      } else {
        result.Append(converted.data() + copied, next - copied);
        result.Append(mapped.data(), mapped.size());
        copied = after;
      }
      next = after + AsciiPrefix(all.substr(after));
    }
    offsets[row + 1] = result.size() + end - copied;
  }
  converted.Resize(all.size());
  if (copied > 0) result.Append(converted.data() + copied, all.size() - copied);
  return MakeText(text.size, offsets.Release(), (copied > 0 ? result : converted).Release(), text.nulls);
}

template <bool kUpper>
StatusOr<Kernel> MakeCaseKernel(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) { return ChangeCase(kUpper, *Flatten(input.args[0])); };
}

// Of text in lower case.
std::string_view Capitalise(const Row& row) {
  std::string& result = row.scratch();
  for (std::string_view text = row.Text(0); !text.empty();) {
    const char32_t first = TakeCodePoint(text);
    AppendTitle(first, result);
    const size_t word = first == ' ' ? 0 : std::min(text.find(' '), text.size() - 1) + 1;
    result += text.substr(0, word);
    text.remove_prefix(std::min(word, text.size()));
  }
  return result;
}

StatusOr<Kernel> MakeInitCapKernel(const Expr& call, const EvalContext& context) {
  return [capitalise = MakeRowKernel(LoopOver<Capitalise>, call, context)](const KernelInput& input) {
    const ColumnPtr lower = ChangeCase(/*upper=*/false, *Flatten(input.args[0]));
    return capitalise({{&lower, 1}, input.rows});
  };
}

int32_t OctetLength(const Row& row) { return static_cast<int32_t>(row.Text(0).size()); }
int32_t BitLength(const Row& row) { return static_cast<int32_t>(8 * row.Text(0).size()); }
int32_t Length(const Row& row) {
  return row.type(0).Is(TypeId::kBinary) ? OctetLength(row) : static_cast<int32_t>(CountCharacters(row.Text(0)));
}

ColumnPtr AllLengths(const Expr& call, const EvalContext&, std::span<const ColumnPtr> args) {
  const ColumnPtr text = Flatten(args[0]);
  if (call.args[0]->type.Is(TypeId::kBinary) || IsFlatAscii(*text)) return AddNulls(LengthsOf(*text), text->nulls);
  return CountAllCharacters(*text);
}

int32_t Ascii(std::string_view text) { return text.empty() ? 0 : static_cast<int32_t>(TakeCodePoint(text)); }

std::string Chr(int64_t code) {
  std::string result;
  if (code >= 0) AppendCodePoint(code % 256, result);
  return result;
}

std::string_view Reverse(const Row& row) {
  std::string_view text = row.Text(0);
  std::string& result = row.scratch();
  result.resize(text.size());
  std::reverse_copy(text.begin(), text.end(), result.begin());
  while (text.remove_prefix(AsciiPrefix(text)), !text.empty()) {
    const std::string_view character = TakeCharacter(text);
    character.copy(result.data() + text.size(), character.size());
  }
  return result;
}

StatusOr<ExprPtr> BindReverse(Call& call) {
  if (call.Is(0, TypeId::kArray)) return call.MakeAs("reverse_array", call.type(0));
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, kString));
  return call.Make(TypeId::kString);
}

struct Translation {
  static constexpr char kSlowly = '\x80';

  std::string from, to;
  std::u32string sources, targets;
  std::array<char, 256> bytes{};  // What each becomes, where that is one ASCII character for another.
  bool ready = false;

  void Learn(std::string_view new_from, std::string_view new_to) {
    if (std::exchange(ready, true) && from == new_from && to == new_to) return;
    sources = Decode(from = new_from);
    targets = Decode(to = new_to);
    bytes.fill(kSlowly);
    std::iota(bytes.begin(), bytes.begin() + 0x80, 0);
    for (size_t i = sources.size(); i-- > 0;) {
      if (sources[i] < 0x80)
        bytes[sources[i]] = i < targets.size() && targets[i] < 0x80 ? static_cast<char>(targets[i]) : kSlowly;
    }
  }
};

std::string_view Translate(const Row& row) {
  Translation& translation = row.State<Translation>();
  translation.Learn(row.Text(1), row.Text(2));
  const auto translated = [&](char byte) { return translation.bytes[static_cast<uint8_t>(byte)]; };
  std::string& result = row.scratch();
  for (std::string_view text = row.Text(0); !text.empty();) {
    const size_t simple = std::ranges::find(text, Translation::kSlowly, translated) - text.begin();
    result.resize(result.size() + simple);
    std::transform(text.begin(), text.begin() + simple, result.end() - simple, translated);
    text.remove_prefix(simple);
    if (text.empty()) break;
    const char32_t c = TakeCodePoint(text);
    const size_t found = translation.sources.find(c);
    if (found == text.npos || found < translation.targets.size())
      AppendCodePoint(found == text.npos ? c : translation.targets[found], result);
  }
  return result;
}

// Myers's method keeps a column of the table as the bits of its steps up and down. `a` has 1 to 64 ASCII characters.
int32_t ShortEditDistance(std::string_view a, std::string_view b) {
  std::array<uint64_t, 0x80> places;
  for (const std::string_view text : {a, b}) {
    for (const uint8_t c : text) places[c] = 0;
  }
  for (size_t i = 0; i < a.size(); ++i) places[static_cast<uint8_t>(a[i])] |= uint64_t{1} << i;
  uint64_t up = UINT64_MAX, down = 0;
  for (const uint8_t c : b) {
    const uint64_t level = (((places[c] & up) + up) ^ up) | places[c] | down;
    const uint64_t rises = (down | ~(level | up)) << 1 | 1, falls = (level & up) << 1;
    up = falls | ~(level | rises);
    down = rises & level;
  }
  const size_t unused = 64 - a.size();
  return static_cast<int32_t>(b.size()) + std::popcount(up << unused) - std::popcount(down << unused);
}

int32_t EditDistance(std::string_view first, std::string_view second) {
  if (first.size() > second.size()) std::swap(first, second);
  if (!first.empty() && first.size() <= 64 && IsAscii(first) && IsAscii(second))
    return ShortEditDistance(first, second);
  const std::u32string a = Decode(first), b = Decode(second);
  std::vector<int32_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char32_t c : a) {
    int32_t diagonal = costs[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(costs[j], std::min({costs[j] + 1, costs[j - 1] + 1, diagonal + (c != b[j - 1])}));
    }
  }
  return costs.back();
}

int32_t Levenshtein(std::string_view first, std::string_view second, std::optional<int32_t> limit) {
  const int32_t distance = EditDistance(first, second);
  return distance <= limit.value_or(INT32_MAX) ? distance : -1;
}

std::string Soundex(std::string_view text) {
  constexpr std::string_view kCodes = "01230127022455012623017202";  // By letter. 0 separates; 7 is ignored.
  const auto code_of = [&](char c) { return absl::ascii_isalpha(c) ? kCodes[absl::ascii_toupper(c) - 'A'] : '0'; };
  if (text.empty() || !absl::ascii_isalpha(text[0])) return std::string(text);
  std::string result(1, absl::ascii_toupper(text[0]));
  char last = code_of(text[0]);
  for (const char c : text.substr(1)) {
    const char code = code_of(c);
    if (code == '7') continue;
    if (code != '0' && code != last) result += code;
    last = code;
  }
  result.resize(4, '0');
  return result;
}

bool LuhnCheck(std::string_view digits) {
  size_t sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int value = (digits[digits.size() - 1 - i] - '0') * (i % 2 == 0 ? 1 : 2);
    sum += value / 10 + value % 10;
  }
  return !digits.empty() && std::all_of(digits.begin(), digits.end(), IsDigit) && sum % 10 == 0;
}

StatusOr<ExprPtr> BindMask(Call& call) {
  const ExprPtr defaults[] = {MakeString("X"), MakeString("x"), MakeString("n"), MakeNull(TypeId::kString)};
  for (size_t i = 1; i <= std::size(defaults); ++i) {
    if (i == call.count()) call.args.push_back(defaults[i - 1]);
    HEARTH_ASSIGN_OR_RETURN(const Value character, call.Constant(i));
    if (!character.is_null() && CountCharacters(character.text()) != 1) {
      return SqlError(kNotOneCharacter, "Argument {} of `mask` must be one character.", i + 1);
    }
  }
  return call.Make(TypeId::kString);
}

std::optional<std::string> Mask(const Row& row) {
  if (row.IsNull(0)) return std::nullopt;
  std::string result;
  for (const char32_t c : Decode(row.Text(0))) {
    const utf8proc_category_t category = utf8proc_category(c);
    const size_t arg = category == UTF8PROC_CATEGORY_LU   ? 1
                       : category == UTF8PROC_CATEGORY_LL ? 2
                       : category == UTF8PROC_CATEGORY_ND ? 3
                                                          : 4;
    row.IsNull(arg) ? AppendCodePoint(c, result) : void(result += row.Text(arg));
  }
  return result;
}

std::string Quote(std::string_view text) { return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "\\'"}}), "'"); }

StatusOr<std::string_view> ValidateUtf8(std::string_view text) {
  if (IsValidUtf8(text)) return text;
  return SqlError(kInvalidUtf8, "'{}' is not valid UTF-8.", MakeValidUtf8(text.substr(0, 100)));
}

constexpr Builtin kFunctions[] = {
    {"upper ucase",
     Takes(kString).Gives(kString).ByKernel(MakeCaseKernel<true>),
     {"In upper case.", "upper('straße')", "STRASSE"}},
    {"lower lcase",
     Takes(kString).Gives(kString).ByKernel(MakeCaseKernel<false>),
     {"In lower case.", "lower('HeArTh')", "hearth"}},
    {"initcap",
     Takes(kString).Gives(kString).ByKernel(MakeInitCapKernel),
     {"With each word capitalised.", "initcap('open hEARTH')", "Open Hearth"}},
    {"length len char_length character_length",
     Takes(kText).ByRow<Length>().Trying(AllLengths),
     {"The characters in a string, or the bytes in a BINARY.", "length('été')", "3"}},
    {"octet_length", Takes(kText).ByRow<OctetLength>(), {"The length in bytes.", "octet_length('été')", "5"}},
    {"bit_length", Takes(kText).ByRow<BitLength>(), {"The length in bits.", "bit_length('ab')", "16"}},
    {"ascii", Vectorize<Ascii>(), {"The code of the first character.", "ascii('A')", "65"}},
    {"char chr", Vectorize<Chr>(), {"The character with a code, modulo 256.", "char(65)", "A"}},
    {"reverse",
     Takes(kAny).BoundBy(BindReverse).ByRow<Reverse>(),
     {"A string or array, backwards.", "reverse('abç')", "çba"}},
    {"translate",
     Takes(kString, kString, kString).ByRow<Translate>(),
     {"Replaces each character of the second string with its match in the third.", "translate('hearth', 'ht', 'H')",
      "HearH"}},
    {"levenshtein",
     Vectorize<Levenshtein>(),
     {"The edit distance, or -1 past an optional limit.", "levenshtein('hearth', 'health')", "1"}},
    {"soundex", Vectorize<Soundex>(), {"The Soundex code.", "soundex('Robert')", "R163"}},
    {"luhn_check", Vectorize<LuhnCheck>(), {"Whether digits pass the Luhn check.", "luhn_check('18')", "true"}},
    {"mask",
     Takes(kString, kString, kString, kString, kString).Optional(4).BoundBy(BindMask).ByRow<Mask>().SeesNulls(),
     {"Hides upper-case letters, lower-case letters and digits.", "mask('Ab-12')", "Xx-nn"}},
    {"quote", Vectorize<Quote>(), {"In single quotes.", "quote('a')", "'a'"}},
    {"is_valid_utf8",
     Vectorize<IsValidUtf8>(),
     {"Whether a string is valid UTF-8.", "is_valid_utf8(unhex('ff'))", "false"}},
    {"make_valid_utf8",
     Vectorize<MakeValidUtf8>(),
     {"Replaces what is not valid UTF-8.", "hex(make_valid_utf8(unhex('ff')))", "EFBFBD"}},
    {"validate_utf8",
     Vectorize<ValidateUtf8>(),
     {"The string, or an error if it is not valid UTF-8.", "validate_utf8('a')", "a"}},
    {"try_validate_utf8",
     Vectorize<ValidateUtf8>().Try(),
     {"The string, or NULL if it is not valid UTF-8.", "try_validate_utf8(unhex('ff'))", "NULL"}},
};

}  // namespace

Family StringFunctions() { return {"Strings", kFunctions}; }

}  // namespace hearth
