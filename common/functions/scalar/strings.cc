#include <utf8proc.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/column/lengths.h"
#include "common/column/reshape.h"
#include "common/functions/families.h"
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

// Unicode's mappings to several characters are those of ß and the Latin ligatures.
std::string Upper(std::string_view text) {
  static constexpr std::string_view kLigatures[] = {"FF", "FI", "FL", "FFI", "FFL", "ST", "ST"};
  if (IsAscii(text)) return absl::AsciiStrToUpper(text);
  std::string result;
  for (const char32_t c : Decode(text)) {
    if (c == U'ß' || (c >= U'ﬀ' && c <= U'ﬆ')) {
      result += c == U'ß' ? "SS" : kLigatures[c - U'ﬀ'];
    } else {
      AppendCodePoint(utf8proc_toupper(c), result);
    }
  }
  return result;
}

std::string Lower(std::string_view text) {
  if (IsAscii(text)) return absl::AsciiStrToLower(text);
  const std::u32string input = Decode(text);
  std::string result;
  for (size_t i = 0; i < input.size(); ++i) {
    const bool final_sigma = input[i] == U'Σ' && i > 0 && IsCased(input[i - 1]) && !IsCased(input[i + 1]);
    AppendCodePoint(final_sigma ? U'ς' : utf8proc_tolower(input[i]), result);
    if (input[i] == U'İ') result += "\u0307";
  }
  return result;
}

// ASCII keeps its length, so whole buffers are converted at once.
template <bool kUpper>
StatusOr<Kernel> MakeCaseKernel(const Expr& call, const EvalContext& context) {
  constexpr RowLoop kLoop = (kUpper ? Vectorize<Upper>() : Vectorize<Lower>()).loop;
  return [by_row = MakeRowKernel(kLoop, call, context)](const KernelInput& input) -> StatusOr<ColumnPtr> {
    const Column& text = *input.args[0];
    if (!IsFlatAscii(text)) return by_row(input);
    const Offset* offsets = text.offsets.data<Offset>();
    const size_t bytes = offsets[text.size] - offsets[0];
    const Buffer characters = Buffer::Allocate(bytes);
    for (size_t block = 0; block < bytes; block += Buffer::kPadding) {
      const uint8_t* in = text.data.data() + offsets[0] + block;
      uint8_t* out = characters.data() + block;
#pragma GCC ivdep
      for (size_t i = 0; i < Buffer::kPadding; ++i)
        out[i] = in[i] ^ (static_cast<uint8_t>(in[i] - (kUpper ? 'a' : 'A')) < 26 ? 0x20 : 0);
    }
    return MakeText(text.size, offsets[0] == 0 ? text.offsets : OffsetsFromLengths(LengthsOf(text)), characters,
                    text.nulls);
  };
}

std::string InitCap(std::string_view text) {
  std::string result;
  for (const char32_t c : Decode(Lower(text)))
    AppendCodePoint(result.empty() || result.back() == ' ' ? utf8proc_totitle(c) : c, result);
  return result;
}

int32_t OctetLength(const Row& row) { return static_cast<int32_t>(row.Text(0).size()); }
int32_t BitLength(const Row& row) { return static_cast<int32_t>(8 * row.Text(0).size()); }
int32_t Length(const Row& row) {
  return row.type(0).Is(TypeId::kBinary) ? OctetLength(row) : static_cast<int32_t>(CountCharacters(row.Text(0)));
}

StatusOr<Kernel> MakeLengthKernel(const Expr& call, const EvalContext& context) {
  return [by_row = MakeRowKernel(LoopOver<Length>, call, context)](const KernelInput& input) -> StatusOr<ColumnPtr> {
    const Column& text = *input.args[0];
    return IsFlatAscii(text) ? AddNulls(LengthsOf(text), text.nulls) : by_row(input);
  };
}

int32_t Ascii(std::string_view text) { return text.empty() ? 0 : static_cast<int32_t>(TakeCodePoint(text)); }

std::string Chr(int64_t code) {
  std::string result;
  if (code >= 0) AppendCodePoint(code % 256, result);
  return result;
}

std::string Reverse(const Row& row) {
  std::string_view text = row.Text(0);
  std::string result(text.size(), ' ');
  while (!text.empty()) {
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

std::string Translate(std::string_view text, std::string_view from, std::string_view to) {
  const std::u32string sources = Decode(from), targets = Decode(to);
  std::string result;
  while (!text.empty()) {
    const char32_t c = TakeCodePoint(text);
    const size_t found = sources.find(c);
    if (found == sources.npos || found < targets.size())
      AppendCodePoint(found == sources.npos ? c : targets[found], result);
  }
  return result;
}

int32_t Levenshtein(std::string_view first, std::string_view second, std::optional<int32_t> limit) {
  const std::u32string a = Decode(first), b = Decode(second);
  std::vector<int32_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char32_t c : a) {
    int32_t diagonal = costs[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(costs[j], std::min({costs[j] + 1, costs[j - 1] + 1, diagonal + (c != b[j - 1])}));
    }
  }
  return costs.back() <= limit.value_or(INT32_MAX) ? costs.back() : -1;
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
    {"initcap", Vectorize<InitCap>(), {"With each word capitalised.", "initcap('open hEARTH')", "Open Hearth"}},
    {"length len char_length character_length",
     Takes(kText).Gives(kInt).ByKernel(MakeLengthKernel),
     {"The characters in a string, or the bytes in a BINARY.", "length('été')", "3"}},
    {"octet_length", Takes(kText).ByRow<OctetLength>(), {"The length in bytes.", "octet_length('été')", "5"}},
    {"bit_length", Takes(kText).ByRow<BitLength>(), {"The length in bits.", "bit_length('ab')", "16"}},
    {"ascii", Vectorize<Ascii>(), {"The code of the first character.", "ascii('A')", "65"}},
    {"char chr", Vectorize<Chr>(), {"The character with a code, modulo 256.", "char(65)", "A"}},
    {"reverse",
     Takes(kAny).BoundBy(BindReverse).ByRow<Reverse>(),
     {"A string or array, backwards.", "reverse('abç')", "çba"}},
    {"translate",
     Vectorize<Translate>(),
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
