#include "common/sources/jdbc/partitioning.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "common/functions/text/dates.h"
#include "common/functions/text/numbers.h"
#include "common/sources/jdbc/pushdown.h"
#include "common/sources/jdbc/watchdog.h"

namespace hearth::jdbc {
namespace {

StatusOr<std::optional<int64_t>> ParseBound(const JdbcOptions& options, std::string_view option, const Type& type,
                                            const absl::TimeZone& zone) {
  const std::string text = options.Text(absl::AsciiStrToLower(option));
  std::optional<int64_t> bound;
  if (text.empty()) return bound;
  if (type.Is(TypeId::kLong)) bound = ParseInteger(text);
  if (type.Is(TypeId::kDate)) bound = ParseDate(text);
  if (type.Is(TypeId::kTimestamp)) bound = ParseTimestamp(text, zone);
  if (type.Is(TypeId::kTimestampNtz)) bound = ParseTimestampNtz(text);
  if (bound) return bound;
  return SqlError(kInvalidOption, "The option `{}` must be a {}, but is '{}'.", option, type.ToSql(), text);
}

// Bounds only balance the partitions, so they may be rounded.
int64_t ToBound(const Value& value) {
  if (value.kind() == Value::Kind::kInteger) return value.int64();
  const double number = ParseDouble(value.text()).value_or(0);
  return ParseInteger(value.text())
      .value_or(std::isnan(number) ? 0 : static_cast<int64_t>(std::clamp(number, -9e18, 9e18)));
}

}  // namespace

StatusOr<std::optional<RangePartitioning>> RangePartitioning::Make(const JdbcOptions& options,
                                                                   const RemoteColumns& columns,
                                                                   const SourceContext& context) {
  std::string name = options.Text("partitioncolumn");
  if (name.empty()) {
    if (!options.all.contains("lowerbound") && !options.all.contains("upperbound")) return std::nullopt;
    return SqlError(kInvalidOption, "The options `lowerBound` and `upperBound` need `partitionColumn`.");
  }
  std::erase(name, DialectOf(options).quote());
  HEARTH_ASSIGN_OR_RETURN(const size_t index, FindColumn(columns, name, "the option `partitionColumn`"));
  RangePartitioning result;
  result.column_ = columns[index];
  const Type& type = result.column_.type;
  if (!type.IsNumeric() && !type.Is(TypeId::kDate) && !type.Is(TypeId::kTimestamp) && !type.Is(TypeId::kTimestampNtz)) {
    return SqlError(kInvalidOption, "The `partitionColumn` must be a number, date or timestamp, but `{}` is {}.", name,
                    type.ToSql());
  }
  result.bound_type_ = type.IsNumeric() ? TypeId::kLong : type;
  HEARTH_ASSIGN_OR_RETURN(result.lower_, ParseBound(options, "lowerBound", result.bound_type_, context.eval.time_zone));
  HEARTH_ASSIGN_OR_RETURN(result.upper_, ParseBound(options, "upperBound", result.bound_type_, context.eval.time_zone));
  if (result.lower_ && result.upper_ && *result.lower_ > *result.upper_) {
    return SqlError(kInvalidOption, "The option `lowerBound` is greater than `upperBound`.");
  }
  result.partitions_ = options.partitions > 0 ? options.partitions : context.cores;
  return result;
}

StatusOr<Range> RangePartitioning::Bounds(const JdbcOptions& options) const {
  if (lower_ && upper_) return Range{*lower_, *upper_};
  const Dialect& dialect = DialectOf(options);
  // A number may have more digits than any of our types.
  const bool as_text = bound_type_.Is(TypeId::kLong);
  const auto extreme = [&](std::string_view function) {
    const std::string call = absl::StrCat(function, "(", column_.select, ")");
    return as_text ? dialect.AsText(call) : call;
  };
  const std::string query = absl::StrCat(options.Text("preparequery"), " SELECT ", extreme("min"), ", ", extreme("max"),
                                         " FROM ", options.relation);
  HEARTH_ASSIGN_OR_RETURN(const auto connection, dialect.Connect(options));
  const Watchdog watchdog(*connection, options);
  const Field field{column_.name, as_text ? TypeId::kString : column_.type};
  const auto rows = FetchAll(*connection, query, {field, field});
  HEARTH_RETURN_IF_ERROR(watchdog.Explain(rows.status()));
  const std::vector<Value>& row = rows->at(0);
  if (row.at(0).is_null() || row.at(1).is_null()) return Range{};
  return Range{lower_.value_or(ToBound(row[0])), upper_.value_or(ToBound(row[1]))};
}

StatusOr<std::vector<Sql>> RangePartitioning::Conditions(const JdbcOptions& options) const {
  HEARTH_ASSIGN_OR_RETURN(const Range bounds, Bounds(options));
  const Int128 span = bounds.max - bounds.min;
  const Int128 count = std::min<Int128>(partitions_, span);
  const std::string name = DialectOf(options).Quote(column_.name);
  std::vector<Sql> conditions;
  Value previous;
  for (Int128 i = 1; i < count; ++i) {
    // What the strides leave over is shared between the two ends.
    const Value cut = Value::Integer(bounds.min + (span % count + 1) / 2 + i * (span / count));
    if (!IsPortableTime(bound_type_, cut)) continue;
    Sql condition(previous.is_null() ? name + " IS NULL OR " : name + " >= ");
    if (!previous.is_null()) condition.Bind(bound_type_, previous).Add(" AND ");
    conditions.push_back(condition.Add(name + " < ").Bind(bound_type_, cut));
    previous = cut;
  }
  if (!previous.is_null()) conditions.push_back(Sql(name + " >= ").Bind(bound_type_, previous));
  return conditions;
}

}  // namespace hearth::jdbc
