#include "common/sources/jdbc/postgres_rows.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/functions/calendar.h"
#include "common/functions/text/dates.h"
#include "common/functions/text/numbers.h"

namespace hearth::jdbc {
namespace {

enum Oid : uint32_t {
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kObjectId = 26,
  kFloat4 = 700,
  kFloat8 = 701,
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestamptz = 1184,
  kTimetz = 1266,
  kBit = 1560,
  kNumeric = 1700,
};

struct BuiltIn {
  uint32_t oid;
  uint32_t array_oid;
  TypeId type;
  int size;       // 0 if it varies.
  bool compares;  // As our type does.
};

// The first row for one of our types also serves its parameters.
constexpr BuiltIn kBuiltIns[] = {
    {kBool, 1000, TypeId::kBoolean, 1, true},
    {kInt8, 1016, TypeId::kLong, 8, true},
    {kInt4, 1007, TypeId::kInt, 4, true},
    {kInt2, 1005, TypeId::kShort, 2, true},
    {kFloat8, 1022, TypeId::kDouble, 8, true},
    {kFloat4, 1021, TypeId::kFloat, 4, true},
    {kNumeric, 1231, TypeId::kDecimal, 0, true},
    {kText, 1009, TypeId::kString, 0, true},
    {kVarchar, 1015, TypeId::kString, 0, true},
    {kBpchar, 1014, TypeId::kString, 0, false},
    {kBytea, 1001, TypeId::kBinary, 0, false},
    {kDate, 1182, TypeId::kDate, 4, true},
    {kTimestamp, 1115, TypeId::kTimestampNtz, 8, true},
    {kTimestamptz, 1185, TypeId::kTimestamp, 8, true},
    {kTime, 1183, TypeId::kTimestampNtz, 8, false},
    {kTimetz, 1270, TypeId::kTimestamp, 12, false},
};

constexpr int64_t kEpochDays = DaysFromCivil({2000, 1, 1});
// Spark reads the infinities as these.
constexpr int64_t kFirstDay = DaysFromCivil({1, 1, 1});
constexpr int64_t kLastDay = DaysFromCivil({9999, 12, 31});

constexpr auto kPowersOfTen = [] {
  std::array<Int128, Type::kMaxPrecision + 1> powers{};
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = PowerOfTen(i);
  return powers;
}();

const BuiltIn* FindBuiltIn(uint32_t oid) {
  const auto found =
      std::ranges::find_if(kBuiltIns, [&](const BuiltIn& b) { return b.oid == oid || b.array_oid == oid; });
  return found == std::end(kBuiltIns) ? nullptr : found;
}

Type ScalarType(const BuiltIn& built_in, int modifier) {
  if (built_in.oid != kNumeric) return built_in.type;
  if (modifier < 4) return Type::Decimal(Type::kMaxPrecision, 18);
  const int precision = (modifier - 4) >> 16;
  const int scale = (((modifier - 4) & 0x7ff) ^ 1024) - 1024;  // Eleven bits with a sign.
  return BoundedDecimal(precision, scale);
}

template <typename T>
T BigEndian(std::string_view bytes, size_t offset = 0) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return std::endian::native == std::endian::little ? std::byteswap(value) : value;
}

void AppendDateText(int64_t days, std::string_view time, std::string& out) {
  const CivilDate date = CivilFromDays(days);
  const bool common_era = date.year > 0;
  absl::StrAppendFormat(&out, "%04d-%02d-%02d%s%s", common_era ? date.year : 1 - date.year, date.month, date.day, time,
                        common_era ? "" : " BC");
}

void AppendTimestampText(int64_t micros, bool instant, std::string& out) {
  char text[kMaxDateText];
  const std::string_view printed(text, PrintTimestamp(FloorModulo(micros, kMicrosPerDay), text));
  AppendDateText(FloorDivide(micros, kMicrosPerDay),
                 absl::StrCat(printed.substr(printed.find(' ')), instant ? "+00" : ""), out);
}

void AppendArrayText(const Type& element, const std::vector<Value>& items, std::string& out) {
  out += '{';
  for (const Value& item : items) {
    if (&item != items.data()) out += ',';
    if (item.is_null()) {
      out += "NULL";
      continue;
    }
    std::string text;
    AppendPostgresText(element, item, text);
    absl::StrAppend(&out, "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
  }
  out += '}';
}

}  // namespace

std::optional<RemoteColumn> DescribePostgresColumn(const std::string& name, PostgresType type) {
  const std::string quoted = PostgresDialect().Quote(name);
  if (type.oid == kObjectId) return RemoteColumn{name, Type::Decimal(20, 0), quoted + "::int8::numeric(20)"};
  if (type.oid == kBit && type.modifier == 1) return RemoteColumn{name, TypeId::kBoolean, quoted + " = B'1'"};
  if (type.oid == kBit) return RemoteColumn{name, TypeId::kBinary, quoted + "::text::bytea"};
  const BuiltIn* built_in = FindBuiltIn(type.oid);
  if (built_in == nullptr) return std::nullopt;
  const Type scalar = ScalarType(*built_in, type.modifier);
  if (type.oid == built_in->array_oid) return RemoteColumn{name, Type::Array(scalar), quoted};
  return RemoteColumn{name, scalar, quoted, built_in->compares ? Filtering::kValues : Filtering::kNullTests};
}

StatusOr<PostgresDecoder> PostgresDecoder::Make(const Field& expected, PostgresType type) {
  const std::string& name = expected.name;
  const BuiltIn* built_in = FindBuiltIn(type.oid);
  if (built_in == nullptr)
    return SqlError(kBadValue, "The column `{}` has changed its type. Load the table again.", name);
  PostgresDecoder decoder;
  decoder.name_ = name;
  decoder.scalar_ = ScalarType(*built_in, type.modifier);
  decoder.type_ = decoder.scalar_;
  for (Type rest = expected.type;
       type.oid == built_in->array_oid && (decoder.dimensions_ == 0 || rest.Is(TypeId::kArray));) {
    decoder.type_ = Type::Array(decoder.type_);
    ++decoder.dimensions_;
    if (rest.Is(TypeId::kArray)) rest = rest.element();
  }
  decoder.oid_ = built_in->oid;
  decoder.size_ = built_in->size;
  decoder.limit_ = kPowersOfTen[decoder.scalar_.precision()] - 1;
  return decoder;
}

Status PostgresDecoder::Malformed() const {
  return SqlError(kBadValue, "PostgreSQL sent a malformed value for the column `{}`.", name_);
}

Status PostgresDecoder::AppendScalar(std::string_view bytes, ColumnBuilder& out) const {
  if (size_ != 0 && bytes.size() != size_) return Malformed();
  switch (oid_) {
    case kBool:
      out.AppendInteger(bytes[0] != 0);
      break;
    case kInt2:
      out.AppendInteger(BigEndian<int16_t>(bytes));
      break;
    case kInt4:
      out.AppendInteger(BigEndian<int32_t>(bytes));
      break;
    case kInt8:
    case kTime:
      out.AppendInteger(BigEndian<int64_t>(bytes));
      break;
    case kTimetz:
      out.AppendInteger(Int128{BigEndian<int64_t>(bytes)} + BigEndian<int32_t>(bytes, 8) * kMicrosPerSecond);
      break;
    case kFloat4:
      out.AppendReal(std::bit_cast<float>(BigEndian<uint32_t>(bytes)));
      break;
    case kFloat8:
      out.AppendReal(std::bit_cast<double>(BigEndian<uint64_t>(bytes)));
      break;
    case kNumeric:
      return AppendNumeric(bytes, out);
    case kDate: {
      const auto days = BigEndian<int32_t>(bytes);
      const int64_t date = days == INT32_MIN ? kFirstDay : days == INT32_MAX ? kLastDay : days + kEpochDays;
      if (date > INT32_MAX) return Malformed();
      out.AppendInteger(date);
      break;
    }
    case kTimestamp:
    case kTimestamptz: {
      const auto micros = BigEndian<int64_t>(bytes);
      const Int128 time = micros == INT64_MIN   ? kFirstDay * kMicrosPerDay
                          : micros == INT64_MAX ? (kLastDay + 1) * kMicrosPerDay - 1000
                                                : Int128{micros} + kEpochDays * kMicrosPerDay;
      if (time > INT64_MAX) return SqlError(kBadValue, "The column `{}` holds a time too late for a TIMESTAMP.", name_);
      out.AppendInteger(time);
      break;
    }
    default:
      out.AppendText(bytes);
  }
  return OkStatus();
}

// The count of digits, the weight of the first, the sign and the scale; then the digits, in base 10,000.
Status PostgresDecoder::AppendNumeric(std::string_view bytes, ColumnBuilder& out) const {
  constexpr uint16_t kNegative = 0x4000;
  if (bytes.size() < 8 || bytes.size() != 8 + 2 * size_t{BigEndian<uint16_t>(bytes)}) return Malformed();
  const auto sign = BigEndian<uint16_t>(bytes, 4);
  bool fits = sign == 0 || sign == kNegative;
  Int128 unscaled = 0;
  int exponent = 4 * BigEndian<int16_t>(bytes, 2) + scalar_.scale();
  for (size_t offset = 8; fits && offset < bytes.size(); offset += 2, exponent -= 4) {
    const int digit = BigEndian<uint16_t>(bytes, offset);
    Int128 part = 0;
    if (exponent < 0) {
      const int divisor = static_cast<int>(kPowersOfTen[std::min(-exponent, 4)]);
      fits = digit % divisor == 0;
      part = digit / divisor;
    } else {
      fits = exponent <= Type::kMaxPrecision && !__builtin_mul_overflow(kPowersOfTen[exponent], digit, &part);
    }
    fits = fits && part <= limit_ - unscaled;
    if (fits) unscaled += part;
  }
  if (!fits) return InexactDecimal(name_, scalar_);
  out.AppendInteger(sign == kNegative ? -unscaled : unscaled);
  return OkStatus();
}

// The count of dimensions, flags and the elements' type; each dimension's size and start; each element's length and
// bytes.
Status PostgresDecoder::AppendArray(std::string_view bytes, ColumnBuilder& out) const {
  if (bytes.size() < 12) return Malformed();
  const auto dimensions = BigEndian<uint32_t>(bytes);
  if (dimensions == 0) {
    out.CloseNested();
    return OkStatus();
  }
  if (dimensions != dimensions_) {
    return SqlError(kBadValue,
                    "The column `{}` is {}, but holds an array of {} dimensions. Cast it to text with the "
                    "option `query`.",
                    name_, type_.ToSql(), dimensions);
  }
  if (bytes.size() < 12 + 8 * dimensions) return Malformed();
  std::string_view elements = bytes.substr(12 + 8 * dimensions);
  return AppendElements(bytes.substr(12, 8 * dimensions), elements, out);
}

Status PostgresDecoder::AppendElements(std::string_view shape, std::string_view& elements, ColumnBuilder& out) const {
  const auto count = BigEndian<uint32_t>(shape);
  if (count == 0) return Malformed();
  for (uint32_t i = 0; i < count; ++i) {
    if (shape.size() > 8) {
      HEARTH_RETURN_IF_ERROR(AppendElements(shape.substr(8), elements, out.child(0)));
      continue;
    }
    if (elements.size() < 4) return Malformed();
    const auto length = BigEndian<int32_t>(elements);
    elements.remove_prefix(4);
    if (length < 0) {
      out.child(0).AppendNull();
      continue;
    }
    if (elements.size() < length) return Malformed();
    HEARTH_RETURN_IF_ERROR(AppendScalar(elements.substr(0, length), out.child(0)));
    elements.remove_prefix(length);
  }
  out.CloseNested();
  return OkStatus();
}

uint32_t PostgresOid(const Type& type) {
  const auto found = std::ranges::find(kBuiltIns, type.id(), &BuiltIn::type);
  return found == std::end(kBuiltIns) ? kInt8 : found->oid;
}

void AppendPostgresText(const Type& type, const Value& value, std::string& out) {
  char text[kMaxNumberText];
  switch (type.id()) {
    case TypeId::kString:
      out += value.text();
      break;
    case TypeId::kBinary:
      absl::StrAppend(&out, "\\x", absl::BytesToHexString(value.text()));
      break;
    case TypeId::kFloat:
      out.append(text, PrintFloat(static_cast<float>(value.real()), text));
      break;
    case TypeId::kDouble:
      out.append(text, PrintDouble(value.real(), text));
      break;
    case TypeId::kDate:
      AppendDateText(value.int64(), "", out);
      break;
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      AppendTimestampText(value.int64(), type.Is(TypeId::kTimestamp), out);
      break;
    case TypeId::kArray:
      AppendArrayText(type.element(), value.items(), out);
      break;
    default:
      out.append(text, PrintDecimal(value.integer(), type.scale(), text));
  }
}

}  // namespace hearth::jdbc
