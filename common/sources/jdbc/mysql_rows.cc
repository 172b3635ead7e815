#include "common/sources/jdbc/mysql_rows.h"

#include <bit>
#include <cmath>

#include "common/functions/calendar.h"
#include "common/functions/text/dates.h"
#include "common/functions/text/numbers.h"

namespace hearth::jdbc {
namespace {

constexpr unsigned kBinaryCharset = 63;
constexpr unsigned kFloatingDecimals = 31;
constexpr int kMaxDecimalDigits = 65;

Type DecimalType(const MYSQL_FIELD& field) {
  // The length counts the sign and the point.
  const int digits = static_cast<int>(field.length) - (field.decimals > 0) - !(field.flags & UNSIGNED_FLAG);
  return BoundedDecimal(digits, static_cast<int>(field.decimals));
}

// Whether all digits past the first `scale` after the point are zeros.
bool FitsScale(std::string_view number, size_t scale) {
  const size_t point = number.find('.');
  return point == number.npos || number.find_first_not_of('0', point + 1 + scale) == number.npos;
}

std::optional<Type> TypeOf(const MYSQL_FIELD& field, const JdbcOptions& options) {
  using enum TypeId;
  const bool is_unsigned = field.flags & UNSIGNED_FLAG;
  switch (field.type) {
    case MYSQL_TYPE_NULL:
      return kVoid;
    case MYSQL_TYPE_TINY:
      return is_unsigned ? kShort : field.length == 1 && options.tinyint1_is_boolean ? kBoolean : kByte;
    case MYSQL_TYPE_SHORT:
      return is_unsigned ? kInt : kShort;
    case MYSQL_TYPE_INT24:
      return kInt;
    case MYSQL_TYPE_LONG:
      return is_unsigned ? kLong : kInt;
    case MYSQL_TYPE_LONGLONG:
      return is_unsigned ? Type::Decimal(20, 0) : kLong;
    case MYSQL_TYPE_FLOAT:
      return is_unsigned ? kDouble : kFloat;
    case MYSQL_TYPE_DOUBLE:
      return kDouble;
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
      return DecimalType(field);
    case MYSQL_TYPE_BIT:
      return field.length == 1 ? kBoolean : kBinary;
    case MYSQL_TYPE_YEAR:
      return options.year_is_date ? kDate : kShort;
    case MYSQL_TYPE_DATE:
      return kDate;
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_DATETIME:
      return kTimestampNtz;
    case MYSQL_TYPE_TIMESTAMP:
      return kTimestamp;
    case MYSQL_TYPE_JSON:
      return kString;
    case MYSQL_TYPE_GEOMETRY:
      return kBinary;
    case MYSQL_TYPE_VARCHAR:
    case MYSQL_TYPE_VAR_STRING:
    case MYSQL_TYPE_STRING:
    case MYSQL_TYPE_TINY_BLOB:
    case MYSQL_TYPE_BLOB:
    case MYSQL_TYPE_MEDIUM_BLOB:
    case MYSQL_TYPE_LONG_BLOB:
      return field.charsetnr == kBinaryCharset ? kBinary : kString;
    default:
      return std::nullopt;
  }
}

bool HasZeroDates(const MYSQL_FIELD& field) {
  return field.type == MYSQL_TYPE_DATE || field.type == MYSQL_TYPE_DATETIME || field.type == MYSQL_TYPE_TIMESTAMP ||
         field.type == MYSQL_TYPE_YEAR;
}

Filtering FilteringOf(const MYSQL_FIELD& field, const Type& type, const JdbcOptions& options) {
  if (HasZeroDates(field) && options.zero_dates == ZeroDates::kRound) return Filtering::kNone;
  if (field.type == MYSQL_TYPE_TIMESTAMP) return Filtering::kValuesInServerZone;
  // MySQL compares DOUBLE(M,D) with a tolerance, and the others not as the type that they have here.
  const bool differs = (type.IsReal() && field.decimals < kFloatingDecimals) || field.type == MYSQL_TYPE_YEAR ||
                       field.type == MYSQL_TYPE_TIME || field.type == MYSQL_TYPE_JSON ||
                       (field.flags & (ENUM_FLAG | SET_FLAG)) || type.Is(TypeId::kBinary) || type.Is(TypeId::kVoid);
  return differs ? Filtering::kNullTests : Filtering::kValues;
}

enum class Wire : uint8_t {
  kSigned,
  kUnsigned,
  kTinyBoolean,
  kBit,
  kYear,
  kFloat,
  kDouble,
  kDecimal,
  kText,
  kDateOrTime,
  kEpochSeconds,
};

// How the column arrives, and the buffer type for which the library converts nothing.
std::pair<Wire, enum_field_types> WireOf(const MYSQL_FIELD& field, const Type& type) {
  if (field.type == MYSQL_TYPE_BIT) return {type.Is(TypeId::kBoolean) ? Wire::kBit : Wire::kText, MYSQL_TYPE_STRING};
  if (field.type == MYSQL_TYPE_NEWDECIMAL || field.type == MYSQL_TYPE_DECIMAL)
    return {Wire::kDecimal, MYSQL_TYPE_STRING};
  if (field.type == MYSQL_TYPE_YEAR && type.Is(TypeId::kDate)) return {Wire::kYear, MYSQL_TYPE_LONGLONG};
  if (field.type == MYSQL_TYPE_FLOAT) return {Wire::kFloat, MYSQL_TYPE_FLOAT};
  if (field.type == MYSQL_TYPE_DOUBLE) return {Wire::kDouble, MYSQL_TYPE_DOUBLE};
  if (type.Is(TypeId::kBoolean)) return {Wire::kTinyBoolean, MYSQL_TYPE_LONGLONG};
  if (type.IsExactNumeric())
    return {field.flags & UNSIGNED_FLAG ? Wire::kUnsigned : Wire::kSigned, MYSQL_TYPE_LONGLONG};
  if (type.storage() == Storage::kText || type.Is(TypeId::kVoid)) return {Wire::kText, MYSQL_TYPE_STRING};
  return {Wire::kDateOrTime, field.type};
}

}  // namespace

StatusOr<RemoteColumn> DescribeMySqlColumn(const MYSQL_FIELD& field, const JdbcOptions& options) {
  const std::string name(field.name, field.name_length);
  const std::optional<Type> type = TypeOf(field, options);
  if (!type) {
    return SqlError(kUnsupportedFeature,
                    "The column `{}` has MySQL's type {}, which is not supported. Convert it or "
                    "leave it out with the option `query`.",
                    name, static_cast<int>(field.type));
  }
  const std::string quoted = MySqlDialect().Quote(name);
  // A TIMESTAMP would arrive in the server's zone, where an hour can be ambiguous.
  return RemoteColumn{name, *type, type->Is(TypeId::kTimestamp) ? absl::StrCat("UNIX_TIMESTAMP(", quoted, ")") : quoted,
                      FilteringOf(field, *type, options),
                      HasZeroDates(field) && options.zero_dates == ZeroDates::kNull};
}

struct MySqlRowReader::Slot {
  std::string_view text() const { return {buffer.data(), length}; }
  template <typename T>
  T as() const {
    T value;
    std::memcpy(&value, buffer.data(), sizeof value);
    return value;
  }

  std::string name;
  Type type;
  Wire wire = Wire::kText;
  my_bool null = false;
  unsigned long length = 0;
  Array<char> buffer{2 * kMaxDecimalDigits};
};

MySqlRowReader::MySqlRowReader(MYSQL_STMT* statement, const JdbcOptions& options)
    : statement_(statement), options_(options) {}

MySqlRowReader::~MySqlRowReader() = default;

StatusOr<std::vector<Type>> MySqlRowReader::Bind(const Schema& expected) {
  slots_.resize(mysql_stmt_field_count(statement_));
  binds_.resize(slots_.size());
  std::vector<Type> types;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const MYSQL_FIELD& field = mariadb_stmt_fetch_fields(statement_)[i];
    HEARTH_ASSIGN_OR_RETURN(const RemoteColumn column, DescribeMySqlColumn(field, options_));
    Slot& slot = slots_[i];
    MYSQL_BIND& bind = binds_[i];
    slot.name = i < expected.size() ? expected[i].name : column.name;
    slot.type = column.type;
    std::tie(slot.wire, bind.buffer_type) = WireOf(field, column.type);
    if (i < expected.size() && expected[i].type.Is(TypeId::kTimestamp)) {
      slot.type = TypeId::kTimestamp;
      slot.wire = Wire::kEpochSeconds;
      bind.buffer_type = MYSQL_TYPE_STRING;
    }
    bind.buffer = slot.buffer.data();
    bind.buffer_length = slot.buffer.size();
    bind.length = &slot.length;
    bind.is_null = &slot.null;
    bind.is_unsigned = slot.wire == Wire::kUnsigned;
    types.push_back(slot.type);
  }
  if (mysql_stmt_bind_result(statement_, binds_.data()))
    return SqlError(kStatementFailed, "{}", mysql_stmt_error(statement_));
  return types;
}

Status MySqlRowReader::Append(std::span<ColumnBuilder> row, int64_t& bytes) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.null) {
      row[i].AppendNull();
      continue;
    }
    if (slot.length > slot.buffer.size()) HEARTH_RETURN_IF_ERROR(Grow(i));
    bytes += slot.length;
    HEARTH_RETURN_IF_ERROR(AppendValue(slot, row[i]));
  }
  return OkStatus();
}

Status MySqlRowReader::Grow(size_t index) {
  Slot& slot = slots_[index];
  slot.buffer.Resize(slot.length + slot.length / 4);
  binds_[index].buffer = slot.buffer.data();
  binds_[index].buffer_length = slot.buffer.size();
  if (mysql_stmt_fetch_column(statement_, &binds_[index], index, 0) != 0 ||
      mysql_stmt_bind_result(statement_, binds_.data())) {
    return SqlError(kStatementFailed, "Cannot fetch the column `{}`: {}", slot.name, mysql_stmt_error(statement_));
  }
  return OkStatus();
}

Status MySqlRowReader::AppendValue(const Slot& slot, ColumnBuilder& out) const {
  switch (slot.wire) {
    case Wire::kTinyBoolean:
      if (slot.as<uint64_t>() > 1) {
        return SqlError(kBadValue,
                        "The TINYINT(1) column `{}` holds {}, which is no boolean. To read it as a number, "
                        "add tinyInt1isBit=false to the URL.",
                        slot.name, slot.as<int64_t>());
      }
      [[fallthrough]];
    case Wire::kSigned:
      out.AppendInteger(slot.as<int64_t>());
      break;
    case Wire::kUnsigned:
      out.AppendInteger(slot.as<uint64_t>());
      break;
    case Wire::kBit:
      out.AppendInteger(slot.as<uint8_t>() & 1);
      break;
    case Wire::kFloat:
      out.AppendReal(slot.as<float>());
      break;
    case Wire::kDouble:
      out.AppendReal(slot.as<double>());
      break;
    case Wire::kText:
      out.AppendText(slot.text());
      break;
    case Wire::kYear:
      if (slot.as<int64_t>() == 0) return AppendZeroDate(slot, out);
      out.AppendInteger(DaysFromCivil({static_cast<int32_t>(slot.as<int64_t>()), 1, 1}));
      break;
    case Wire::kDateOrTime:
      return AppendTime(slot, slot.as<MYSQL_TIME>(), out);
    case Wire::kEpochSeconds: {
      const Int128 micros = ParseDecimal(slot.text(), 18, 6).value_or(0);
      if (micros == 0) return AppendZeroDate(slot, out);
      out.AppendInteger(micros);
      break;
    }
    case Wire::kDecimal: {
      const std::optional<Int128> unscaled = ParseDecimal(slot.text(), slot.type.precision(), slot.type.scale());
      if (!unscaled || !FitsScale(slot.text(), slot.type.scale())) return InexactDecimal(slot.name, slot.type);
      out.AppendInteger(*unscaled);
    }
  }
  return OkStatus();
}

Status MySqlRowReader::AppendTime(const Slot& slot, const MYSQL_TIME& time, ColumnBuilder& out) const {
  const int64_t micros = time.hour * kMicrosPerHour + time.minute * kMicrosPerMinute + time.second * kMicrosPerSecond +
                         static_cast<int64_t>(time.second_part);
  if (time.time_type == MYSQL_TIMESTAMP_TIME) {
    if (time.neg || time.day > 0 || micros >= kMicrosPerDay) {
      return SqlError(kBadValue,
                      "The TIME column `{}` holds a value that is no time of day. Convert it with the "
                      "option `query`, by TIME_TO_SEC for example.",
                      slot.name);
    }
    out.AppendInteger(micros);
    return OkStatus();
  }
  if (time.year == 0 && time.month == 0 && time.day == 0) return AppendZeroDate(slot, out);
  if (!IsValidDate(time.year, time.month, time.day)) {
    return SqlError(kBadValue, "The column `{}` holds {}-{}-{}, which is no date. Convert it with the option `query`.",
                    slot.name, time.year, time.month, time.day);
  }
  const int64_t days = DaysFromCivil(
      {static_cast<int32_t>(time.year), static_cast<int32_t>(time.month), static_cast<int32_t>(time.day)});
  out.AppendInteger(slot.type.Is(TypeId::kDate) ? days : days * kMicrosPerDay + micros);
  return OkStatus();
}

Status MySqlRowReader::AppendZeroDate(const Slot& slot, ColumnBuilder& out) const {
  if (options_.zero_dates == ZeroDates::kError) {
    return SqlError(kBadValue,
                    "The column `{}` holds a zero date. To read those as NULL, add "
                    "zeroDateTimeBehavior=CONVERT_TO_NULL to the URL.",
                    slot.name);
  }
  if (options_.zero_dates == ZeroDates::kNull) {
    out.AppendNull();
  } else {
    out.AppendInteger(DaysFromCivil({1, 1, 1}) * (slot.type.Is(TypeId::kDate) ? 1 : kMicrosPerDay));
  }
  return OkStatus();
}

StatusOr<size_t> MySqlParameters::Add(const Type& type, const Value& value) {
  Held held{MYSQL_TYPE_STRING, 0, ""};
  char text[kMaxDateText];
  if (value.is_null()) {
    held.type = MYSQL_TYPE_NULL;
  } else if (type.IsReal()) {
    if (!std::isfinite(value.real()))
      return SqlError(kBadValue, "MySQL cannot store {}.", DoubleToString(value.real()));
    held = {MYSQL_TYPE_DOUBLE, std::bit_cast<int64_t>(value.real()), ""};
  } else if (type.storage() == Storage::kText) {
    held = {type.Is(TypeId::kBinary) ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING, 0, value.text()};
  } else if (type.Is(TypeId::kDecimal)) {
    held = {MYSQL_TYPE_NEWDECIMAL, 0, DecimalToString(value.integer(), type.scale())};
  } else if (type.Is(TypeId::kDate)) {
    held.text.assign(text, PrintDate(value.int64(), text));
  } else if (type.Is(TypeId::kTimestamp) || type.Is(TypeId::kTimestampNtz)) {
    held.text.assign(text, PrintTimestamp(value.int64(), text));
  } else {
    held = {MYSQL_TYPE_LONGLONG, value.int64(), ""};
  }
  values_.push_back(std::move(held));
  return sizeof(int64_t) + values_.back().text.size();
}

std::vector<MYSQL_BIND> MySqlParameters::Binds() {
  std::vector<MYSQL_BIND> binds(values_.size());
  for (size_t i = 0; i < binds.size(); ++i) {
    Held& held = values_[i];
    const bool number = held.type == MYSQL_TYPE_LONGLONG || held.type == MYSQL_TYPE_DOUBLE;
    binds[i].buffer_type = held.type;
    binds[i].buffer = number ? static_cast<void*>(&held.number) : held.text.data();
    binds[i].buffer_length = held.text.size();
  }
  return binds;
}

}  // namespace hearth::jdbc
