#include "master/analyzer/generators.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "common/functions/access.h"
#include "common/functions/coercion.h"
#include "common/functions/text/intervals.h"
#include "master/analyzer/errors.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kAliasCount = AnalysisError("UDTF_ALIAS_NUMBER_MISMATCH", "42802");
constexpr ErrorClass kStackTypes = AnalysisError("DATATYPE_MISMATCH.STACK_COLUMN_DIFF_TYPES", "42K09");
constexpr ErrorClass kOutOfRange = AnalysisError("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "42K09");
constexpr ErrorClass kNonString = AnalysisError("DATATYPE_MISMATCH.NON_STRING_TYPE", "42K09");
constexpr ErrorClass kBadDuration = AnalysisError("CANNOT_PARSE_INTERVAL", "22006");
constexpr ErrorClass kWindowConstraint = AnalysisError("DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION", "42K09");

constexpr int64_t kMicrosPerDay = 86'400'000'000;
constexpr int64_t kMaxRowsPerRow = 1'000'000;

struct Shape {
  bool outer = false;
  bool with_position = false;
  bool flatten = false;  // A column for each field of the elements.
};

Generator FromList(ExprPtr list, Shape shape) {
  const Type element = list->type.element();
  const bool nullable = shape.outer || (list->type.Is(TypeId::kArray) && list->type.fields()[0].nullable);
  Generator generator{{std::move(list), {NewColumnId(), "col", element, nullable}, std::nullopt, shape.outer}};
  if (shape.with_position) {
    generator.node.position = {NewColumnId(), "pos", TypeId::kInt, shape.outer};
    generator.columns.push_back({MakeColumnRef(*generator.node.position), "pos"});
  }
  const ExprPtr value = MakeColumnRef(generator.node.element);
  if (!shape.flatten) generator.columns.push_back({value, "col"});
  for (size_t i = 0; shape.flatten && i < element.fields().size(); ++i) {
    generator.columns.push_back({MakeFieldAccess(value, i), element.fields()[i].name});
  }
  return generator;
}

std::vector<std::string> NumberedNames(std::string_view prefix, size_t count) {
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) names.push_back(absl::StrCat(prefix, i));
  return names;
}

StatusOr<ExprPtr> StackRows(const Exprs& args, const Environment& env) {
  if (args.size() < 2) return SqlError(kWrongArgumentCount, "`stack` takes a row count and at least one value.");
  if (!args[0]->type.Is(TypeId::kInt))
    return SqlError(kUnexpectedInputType, "The row count of `stack` must be an INT.");
  if (!IsConstant(*args[0])) return SqlError(kNonFoldableInput, "The row count of `stack` must be a constant.");
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr count, env.Fold(args[0]));
  const int64_t rows = count->value.int64();
  if (count->value.is_null() || rows < 1 || rows > kMaxRowsPerRow) {
    return SqlError(kOutOfRange, "The row count of `stack` must be from 1 to {}.", kMaxRowsPerRow);
  }
  const std::span<const ExprPtr> values = std::span(args).subspan(1);
  std::vector<Type> types((values.size() + rows - 1) / rows);
  for (size_t i = 0; i < values.size(); ++i) {
    Type& type = types[i % types.size()];
    if (values[i]->type.Is(TypeId::kVoid)) continue;
    if (!type.Is(TypeId::kVoid) && type != values[i]->type) {
      return SqlError(kStackTypes, "Column {} of `stack` mixes {} and {}.", i % types.size(), type.ToSql(),
                      values[i]->type.ToSql());
    }
    type = values[i]->type;
  }
  const std::vector<std::string> names = NumberedNames("col", types.size());
  Exprs structs;
  for (size_t next = 0; structs.size() < rows;) {
    Exprs fields;
    for (const Type& type : types) {
      fields.push_back(next < values.size() ? ImplicitCast(values[next++], type, env.ansi()) : MakeLiteral(type, {}));
    }
    structs.push_back(MakeStructCall(names, std::move(fields)));
  }
  return env.CallWith("array", std::move(structs));
}

StatusOr<ExprPtr> JsonTupleRows(const Exprs& args, const Environment& env) {
  if (args.size() < 2) return SqlError(kWrongArgumentCount, "`json_tuple` takes a JSON text and at least one key.");
  if (!std::ranges::all_of(args, [](const ExprPtr& arg) { return arg->type.Is(TypeId::kString); })) {
    return SqlError(kNonString, "All arguments of `json_tuple` must be strings.");
  }
  Exprs fields;
  for (const ExprPtr& key : std::span(args).subspan(1)) {
    fields.push_back(MakeCall("json_member", TypeId::kString, {args[0], key}, true));
  }
  return env.Call("array", {MakeStructCall(NumberedNames("c", fields.size()), fields)});
}

StatusOr<int64_t> DurationMicros(const ExprPtr& arg, const Environment& env) {
  if (!IsConstant(*arg)) return SqlError(kNonFoldableInput, "The durations of `window` must be constants.");
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr duration, env.Fold(arg));
  const Value& value = duration->value;
  if (!value.is_null() && (arg->type.IsIntegral() || arg->type.Is(TypeId::kDayTimeInterval))) return value.int64();
  const std::optional<ParsedInterval> parsed = ParseIntervalWithUnits(value.text());
  int64_t micros = 0;
  if (!parsed || parsed->value.months != 0 || __builtin_mul_overflow(parsed->value.days, kMicrosPerDay, &micros) ||
      __builtin_add_overflow(micros, parsed->value.micros, &micros)) {
    return SqlError(kBadDuration, "'{}' is not a duration in weeks or smaller units, such as '10 minutes'.",
                    value.text());
  }
  return micros;
}

// Windows are cut in microseconds since the epoch: on the wall clock for TIMESTAMP_NTZ, and otherwise in UTC.
StatusOr<ExprPtr> ToMicros(const ExprPtr& time, const Environment& env) {
  if (!time->type.Is(TypeId::kTimestampNtz)) return env.Call("unix_micros", {time});
  return env.Call("timestampdiff", {MakeString("MICROSECOND"), MakeLiteral(time->type, Value::Integer(0)), time});
}

StatusOr<ExprPtr> FromMicros(const StatusOr<ExprPtr>& micros, const Type& type, const Environment& env) {
  if (!type.Is(TypeId::kTimestampNtz)) return env.Call("timestamp_micros", {micros});
  return env.Call("timestampadd", {MakeString("MICROSECOND"), micros, MakeLiteral(type, Value::Integer(0))});
}

}  // namespace

bool IsGenerator(std::string_view function) {
  if (function == "stack" || function == "json_tuple") return true;
  absl::ConsumeSuffix(&function, "_outer");
  return function == "explode" || function == "posexplode" || function == "inline";
}

StatusOr<Generator> MakeGenerator(std::string_view function, const Exprs& args, bool outer, const Environment& env) {
  if (function == "stack" || function == "json_tuple") {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr rows, function == "stack" ? StackRows(args, env) : JsonTupleRows(args, env));
    return FromList(std::move(rows), {.flatten = true});
  }
  if (args.size() != 1) return SqlError(kWrongArgumentCount, "`{}` takes 1 argument, not {}.", function, args.size());
  const Type& type = args[0]->type;
  const bool inlines = function.starts_with("inline");
  if (inlines ? !type.Is(TypeId::kArray) || !type.element().Is(TypeId::kStruct) : type.storage() != Storage::kList) {
    return SqlError(kUnexpectedInputType, "`{}` takes {}, not {}.", function,
                    inlines ? "an array of structs" : "an array or a map", type.ToSql());
  }
  return FromList(args[0], {.outer = outer || function.ends_with("_outer"),
                            .with_position = function.starts_with("pos"),
                            .flatten = inlines || type.Is(TypeId::kMap)});
}

Status NameColumns(const std::vector<std::string>& names, Generator& generator) {
  if (!names.empty() && names.size() != generator.columns.size()) {
    return SqlError(kAliasCount, "The generator yields {} columns, but they are given the names {}.",
                    generator.columns.size(), QuoteAll(names));
  }
  for (size_t i = 0; i < names.size(); ++i) generator.columns[i].name = names[i];
  return OkStatus();
}

StatusOr<PlanPtr> RepeatRows(const PlanPtr& plan, const ExprPtr& count, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(ExprPtr copies, env.Call("array_repeat", {MakeBoolean(true), env.Cast(count, TypeId::kInt)}));
  return MakePlan(FromList(std::move(copies), {}).node, {plan});
}

StatusOr<Generator> MakeTimeWindows(const Exprs& args, const Environment& env) {
  if (args.size() < 2 || args.size() > 4) return SqlError(kWrongArgumentCount, "`window` takes 2 to 4 arguments.");
  HEARTH_ASSIGN_OR_RETURN(const int64_t length, DurationMicros(args[1], env));
  HEARTH_ASSIGN_OR_RETURN(const int64_t slide, args.size() > 2 ? DurationMicros(args[2], env) : length);
  HEARTH_ASSIGN_OR_RETURN(const int64_t shift, args.size() > 3 ? DurationMicros(args[3], env) : 0);
  if (slide <= 0 || slide > length || shift <= -slide || shift >= slide || length / slide > kMaxRowsPerRow) {
    return SqlError(kWindowConstraint,
                    "`window` needs a slide that is positive, at most its duration, at least a "
                    "millionth of it, and longer than its start time.");
  }
  ExprPtr time = args[0];
  if (time->type.Is(TypeId::kStruct) && time->type.fields().size() == 2) {  // A window of windows.
    HEARTH_ASSIGN_OR_RETURN(time, env.Call("window_time", {time}));
  }
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr micros, ToMicros(time, env));
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr elapsed,
                          env.Call("pmod", {env.Call("-", {micros, MakeLong(shift)}), MakeLong(slide)}));
  // How long ago each window that holds the time began. A NULL time is in none.
  HEARTH_ASSIGN_OR_RETURN(ExprPtr ages, env.Call("sequence", {elapsed, MakeLong(length - 1), MakeLong(slide)}));
  Generator generator = FromList(std::move(ages), {});
  const StatusOr<ExprPtr> first = env.Call("-", {micros, generator.columns[0].expr});
  HEARTH_ASSIGN_OR_RETURN(ExprPtr start, FromMicros(first, time->type, env));
  HEARTH_ASSIGN_OR_RETURN(ExprPtr end, FromMicros(env.Call("+", {first, MakeLong(length)}), time->type, env));
  generator.columns[0] = {MakeStructCall({"start", "end"}, {std::move(start), std::move(end)}), "window"};
  return generator;
}

}  // namespace hearth::analysis
