#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "common/functions/families.h"
#include "common/functions/text/ascii.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/utf8.h"
#include "common/functions/text_loops.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kMalformedCoding{"MALFORMED_CHARACTER_CODING", "22000", ErrorKind::kRuntime};
constexpr ErrorClass kMalformedBinary{"CONVERSION_INVALID_INPUT", "22018", ErrorKind::kIllegalArgument};
constexpr ErrorClass kUnknownFormat{"DATATYPE_MISMATCH.INVALID_ARG_VALUE", "42K09", ErrorKind::kAnalysis};

std::string InBase(uint64_t value, int base) {
  char digits[64];
  return absl::AsciiStrToUpper(std::string_view(digits, std::to_chars(digits, std::end(digits), value, base).ptr));
}

std::string Bin(int64_t value) { return InBase(value, 2); }

StatusOr<ExprPtr> BindHex(Call& call) {
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, call.type(0).IsNumeric() ? kLong : kText));
  return call.Make(TypeId::kString);
}

std::string HexOfNumber(int64_t value) { return InBase(value, 16); }

// In whole blocks, which the padding allows.
char* WriteHex(std::string_view bytes, char* out) {
  constexpr size_t kBlock = 16;
  const auto digit = [](uint8_t half) { return static_cast<char>(half + (half < 10 ? '0' : 'A' - 10)); };
  for (size_t block = 0; block < bytes.size(); block += kBlock) {
    const auto* in = reinterpret_cast<const uint8_t*>(bytes.data()) + block;
    char* pairs = out + 2 * block;
#pragma GCC ivdep
    for (size_t i = 0; i < kBlock; ++i) {
      pairs[2 * i] = digit(in[i] >> 4);
      pairs[2 * i + 1] = digit(in[i] & 15);
    }
  }
  return out + 2 * bytes.size();
}

StatusOr<Kernel> MakeHexKernel(const Expr& call, const EvalContext& context) {
  if (call.args[0]->type.Is(TypeId::kLong)) return MakeRowKernel(Vectorize<HexOfNumber>().loop, call, context);
  return [](const KernelInput& input) { return MapText(input.args[0], 2, 0, WriteHex); };
}

std::optional<OwnedBytes> Unhex(std::string_view digits) {
  OwnedBytes result;
  if (!absl::HexStringToBytes(absl::StrCat(digits.size() % 2 ? "0" : "", digits), &result.bytes)) return std::nullopt;
  return result;
}

// The number is unsigned, unless the new base is negative.
StatusOr<std::optional<std::string>> Conv(const Row& row) {
  std::string_view text = TrimBlanks(row.Text(0));
  const int64_t from = row.Int(1), to = row.Int(2);
  if (text.empty() || from < 2 || from > 36 || std::abs(to) < 2 || std::abs(to) > 36) return std::nullopt;
  bool negative = text.starts_with('-');
  text.remove_prefix(negative);
  uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value, static_cast<int>(from)).ec ==
      std::errc::result_out_of_range) {
    if (row.context().ansi) return SqlError(kArithmeticOverflow, "`conv` cannot hold {} in 64 bits.", row.Describe(0));
    value = UINT64_MAX;
  }
  if (negative && to > 0) value = value > INT64_MAX ? UINT64_MAX : -value;
  if (to < 0 && value > INT64_MAX) {
    value = -value;
    negative = true;
  }
  return absl::StrCat(negative && to < 0 ? "-" : "", InBase(value, static_cast<int>(std::abs(to))));
}

// In lines, as MIME has it.
char* WriteBase64(std::string_view bytes, char* out) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr size_t kBytesInLine = 57;
  for (size_t at = 0, line_end = kBytesInLine; at < bytes.size(); at += 3, out += 4) {
    if (at == line_end) {
      out = std::copy_n("\r\n", 2, out);
      line_end += kBytesInLine;
    }
    const size_t count = std::min<size_t>(bytes.size() - at, 3);
    const uint64_t bits = std::byteswap(LoadWord(bytes.data() + at) & ((1U << 8 * count) - 1));
    out[0] = kDigits[bits >> 58];
    out[1] = kDigits[bits >> 52 & 63];
    out[2] = count > 1 ? kDigits[bits >> 46 & 63] : '=';
    out[3] = count > 2 ? kDigits[bits >> 40 & 63] : '=';
  }
  return out;
}

StatusOr<Kernel> MakeBase64Kernel(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) { return MapText(input.args[0], 2, 2, WriteBase64); };
}

// Skips what is no Base64 digit; if `strict`, only spaces.
StatusOr<OwnedBytes> DecodeBase64(std::string_view text, bool strict) {
  const auto is_digit = [](char c) { return absl::ascii_isalnum(c) || c == '+' || c == '/' || c == '='; };
  OwnedBytes result;
  if (std::ranges::all_of(text, is_digit) && absl::Base64Unescape(text, &result.bytes)) return result;
  std::string digits;
  bool valid = true;
  for (const char c : text) {
    if (is_digit(c)) digits += c;
    valid &= is_digit(c) || !strict || (absl::ascii_isspace(c) && !digits.ends_with('='));
  }
  if (valid && absl::Base64Unescape(digits, &result.bytes)) return result;
  return SqlError(kMalformedBinary, "'{}' is not valid Base64.", MakeValidUtf8(text.substr(0, 100)));
}

StatusOr<OwnedBytes> Unbase64(std::string_view text) { return DecodeBase64(text, /*strict=*/false); }

StatusOr<ExprPtr> BindToBinary(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Value given, call.count() == 2 ? call.Constant(1) : Value::Text("hex"));
  const std::string format = absl::AsciiStrToLower(given.text());
  if (format == "utf-8" || format == "utf8") return MakeCast(call.args[0], TypeId::kBinary);
  call.args = {call.args[0], MakeString(format)};
  if (format == "hex" || format == "base64") return call.Make(TypeId::kBinary);
  if (given.is_null() || call.session_mode() == EvalMode::kTry) return MakeNull(TypeId::kBinary);
  return SqlError(kUnknownFormat, "The format of `to_binary` must be hex, base64 or utf-8, not '{}'.", given.text());
}

StatusOr<OwnedBytes> ToBinary(const Row& row) {
  if (row.Text(1) == "base64") return DecodeBase64(row.Text(0), /*strict=*/true);
  if (std::optional<OwnedBytes> bytes = Unhex(row.Text(0))) return *std::move(bytes);
  return SqlError(kMalformedBinary, "{} is not valid hexadecimal.", row.Describe(0));
}

struct Charset {
  std::string_view name;
  size_t unit_bytes;
  char32_t largest;
  bool big_endian = true;
};

StatusOr<Charset> FindCharset(std::string_view name) {
  static constexpr Charset kCharsets[] = {
      {"US-ASCII", 1, 0x7F},     {"ISO-8859-1", 1, 0xFF},          {"UTF-8", 0, 0x10FFFF}, {"UTF-16", 2, 0x10FFFF},
      {"UTF-16BE", 2, 0x10FFFF}, {"UTF-16LE", 2, 0x10FFFF, false}, {"UTF-32", 4, 0x10FFFF}};
  for (const Charset& charset : kCharsets) {
    if (absl::EqualsIgnoreCase(name, charset.name)) return charset;
  }
  return SqlError(
      kInvalidParameter,
      "The character set must be US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32, not '{}'.", name);
}

StatusOr<OwnedBytes> Encode(std::string_view text, std::string_view name) {
  HEARTH_ASSIGN_OR_RETURN(const Charset charset, FindCharset(name));
  if (charset.unit_bytes == 0) return OwnedBytes{MakeValidUtf8(text)};
  OwnedBytes result;
  const auto append = [&](char32_t unit) {
    for (size_t i = 0; i < charset.unit_bytes; ++i)
      result.bytes += static_cast<char>(unit >> 8 * (charset.big_endian ? charset.unit_bytes - 1 - i : i));
  };
  if (charset.name == "UTF-16" && !text.empty()) append(0xFEFF);
  while (!text.empty()) {
    const char32_t c = TakeCodePoint(text);
    if (c > charset.largest) return SqlError(kMalformedCoding, "The text has a character that {} lacks.", charset.name);
    const bool is_pair = charset.unit_bytes == 2 && c > 0xFFFF;
    if (is_pair) append(0xD800 + ((c - 0x10000) >> 10));
    append(is_pair ? 0xDC00 + (c & 0x3FF) : c);
  }
  return result;
}

std::optional<std::string> DecodeUnits(std::string_view bytes, Charset charset) {
  if (bytes.size() % charset.unit_bytes != 0) return std::nullopt;
  if (charset.name == "UTF-16" && (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE"))) {
    charset.big_endian = bytes[0] == '\xFE';
    bytes.remove_prefix(2);
  }
  const auto take = [&] {
    char32_t unit = 0;
    for (size_t i = 0; i < charset.unit_bytes; ++i)
      unit = unit << 8 | static_cast<uint8_t>(bytes[charset.big_endian ? i : charset.unit_bytes - 1 - i]);
    bytes.remove_prefix(charset.unit_bytes);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t c = take();
    if (IsHighSurrogate(c)) {
      const char32_t low = bytes.empty() ? 0 : take();
      if (!IsLowSurrogate(low)) return std::nullopt;
      c = JoinSurrogates(c, low);
    }
    if (c > charset.largest || IsLowSurrogate(c)) return std::nullopt;
    AppendCodePoint(c, text);
  }
  return text;
}

StatusOr<std::string> Decode(Bytes input, std::string_view name) {
  HEARTH_ASSIGN_OR_RETURN(const Charset charset, FindCharset(name));
  if (charset.unit_bytes == 0 && IsValidUtf8(input.view)) return std::string(input.view);
  if (auto text = charset.unit_bytes == 0 ? std::nullopt : DecodeUnits(input.view, charset)) return *std::move(text);
  return SqlError(kMalformedCoding, "The bytes are not valid {}.", charset.name);
}

constexpr Definition kToBinary = Takes(kString, kString).Optional(1).BoundBy(BindToBinary).ByRow<ToBinary>();

constexpr Builtin kFunctions[] = {
    {"decode_bytes", Vectorize<Decode>().Internal()},
    {"encode",
     Vectorize<Encode>(),
     {"The bytes of a string in a character set.", "hex(encode('é', 'UTF-16LE'))", "E900"}},
    {"bin", Vectorize<Bin>(), {"In base 2.", "bin(5)", "101"}},
    {"hex",
     Takes(kAny).BoundBy(BindHex).ByKernel(MakeHexKernel),
     {"A number or bytes, in hexadecimal.", "hex(255)", "FF"}},
    {"unhex", Vectorize<Unhex>(), {"The bytes that hexadecimal digits stand for, or NULL.", "unhex('6869')", "hi"}},
    {"conv",
     Takes(kString, kInt, kInt).ByRow<Conv>(),
     {"A number from one base in another.", "conv('ff', 16, 10)", "255"}},
    {"base64", Takes(kBinary).Gives(kString).ByKernel(MakeBase64Kernel), {"In Base64.", "base64('hi')", "aGk="}},
    {"unbase64", Vectorize<Unbase64>(), {"The bytes that Base64 stands for.", "unbase64('aGk=')", "hi"}},
    {"to_binary", kToBinary, {"Reads bytes as hex, base64 or utf-8.", "to_binary('aGk=', 'base64')", "hi"}},
    {"try_to_binary", kToBinary.Try(), {"The same, or NULL if the text is malformed.", "try_to_binary('zz')", "NULL"}},
};

}  // namespace

Family EncodingFunctions() { return {"Encodings", kFunctions}; }

}  // namespace hearth
