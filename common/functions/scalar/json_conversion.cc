#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/text/date_pattern.h"
#include "common/functions/text/intervals.h"
#include "common/functions/text/json_shape.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

constexpr ErrorClass kInvalidOptions{"INVALID_OPTIONS.NON_STRING_TYPE", "42K06", ErrorKind::kAnalysis};
constexpr ErrorClass kMalformedRecord{"MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "22023", ErrorKind::kExecution};

struct Options {
  std::optional<DatePattern> date, timestamp, timestamp_ntz;
  absl::TimeZone zone;
  bool skip_null_fields = true;
  bool fail_fast = false;
  JsonDialect dialect;
  JsonShape::Rules inference;
  std::string corrupt_column = "_corrupt_record";
};

// Null if the option is not one that is true or false.
bool* FindFlag(std::string_view name, Options& options) {
  const std::pair<std::string_view, bool*> flags[] = {
      {"ignorenullfields", &options.skip_null_fields},
      {"allowcomments", &options.dialect.comments},
      {"allowsinglequotes", &options.dialect.single_quotes},
      {"allowunquotedfieldnames", &options.dialect.unquoted_names},
      {"allownumericleadingzeros", &options.dialect.leading_zeros},
      {"allownonnumericnumbers", &options.dialect.non_numeric_numbers},
      {"allowbackslashescapinganycharacter", &options.dialect.any_escape},
      {"allowunquotedcontrolchars", &options.dialect.control_characters},
      {"primitivesasstring", &options.inference.primitives_as_strings},
      {"prefersdecimal", &options.inference.prefers_decimal}};
  for (const auto& [known, flag] : flags) {
    if (name == known) return flag;
  }
  return nullptr;
}

Status SetOption(std::string_view key, const std::string& value, bool for_parsing, Options& options) {
  const std::string name = absl::AsciiStrToLower(key), word = absl::AsciiStrToLower(value);
  if (name == "dateformat" || name == "timestampformat" || name == "timestampntzformat") {
    auto& pattern = name == "dateformat"        ? options.date
                    : name == "timestampformat" ? options.timestamp
                                                : options.timestamp_ntz;
    HEARTH_ASSIGN_OR_RETURN(pattern, DatePattern::Compile(value, for_parsing));
  } else if (name == "timezone") {
    HEARTH_ASSIGN_OR_RETURN(options.zone, ParseTimeZone(value));
  } else if (bool* flag = FindFlag(name, options); flag && (word == "true" || word == "false")) {
    *flag = word == "true";
  } else if (name == "mode" && (word == "permissive" || word == "failfast")) {
    options.fail_fast = word == "failfast";
  } else if (name == "columnnameofcorruptrecord") {
    options.corrupt_column = value;
  } else {
    return SqlError(kUnsupportedFeature, "The JSON functions do not support the option {}={}.", key, value);
  }
  return OkStatus();
}

// The options are a call's last argument, a literal.
StatusOr<Options> OptionsOf(const Expr& call, const EvalContext& context) {
  Options options{.zone = context.time_zone};
  for (const Value& entry : call.args.back()->value.items()) {
    HEARTH_RETURN_IF_ERROR(
        SetOption(entry.items()[0].text(), entry.items()[1].text(), call.name == "from_json", options));
  }
  return options;
}

StatusOr<ExprPtr> BindWithOptions(Call& call, size_t arg, const Type& result) {
  const Type type = Type::Map(TypeId::kString, TypeId::kString);
  if (call.count() == arg) call.args.push_back(MakeLiteral(type, Value::List({})));
  if (call.type(arg) != type && call.type(arg) != DefaultType(Param::kMap))
    return SqlError(kInvalidOptions, "The options of `{}` must be a map of strings.", call.name());
  HEARTH_RETURN_IF_ERROR(call.Constant(arg).status());
  call.args = {call.args[0], call.args[arg]};
  ExprPtr bound = call.Make(result);
  HEARTH_RETURN_IF_ERROR(OptionsOf(*bound, call.context()).status());
  return bound;
}

struct State {
  std::optional<Options> options;
  std::optional<JsonDocument> document;
};

// The binder has checked the options.
State& StateOf(const Row& row) {
  State& state = row.State<State>();
  if (state.options) return state;
  state.options = OptionsOf(row.call(), row.context()).value_or(Options());
  state.document.emplace(state.options->dialect);
  return state;
}

// What does not fit its type becomes NULL, up to the nearest field of a struct.
class Converter {
 public:
  explicit Converter(const Options& options) : options_(options) {}
  bool failed() const { return failed_; }

  Value ConvertOrNull(JsonValue node, const Type& type) {
    std::optional<Value> value = Convert(node, type);
    failed_ |= !value;
    return std::move(value).value_or(Value());
  }

 private:
  std::optional<Value> Convert(JsonValue node, const Type& type) {
    if (node.kind() == JsonKind::kNull) return Value();
    if (type.Is(TypeId::kString)) return Value::Text(node.Text(scratch_));
    if (!type.IsNested())
      return node.kind() == JsonKind::kString ? FromString(node.Text(scratch_), type) : FromScalar(node, type);
    if (node.kind() != (type.Is(TypeId::kArray) ? JsonKind::kArray : JsonKind::kObject)) return std::nullopt;
    if (type.Is(TypeId::kStruct)) return ToStruct(node, type.fields());
    std::vector<Value> items;
    bool fits = true;
    const auto convert = [&](JsonValue part) {
      std::optional<Value> item = Convert(part, type.fields().back().type);
      fits &= item.has_value();
      return std::move(item).value_or(Value());
    };
    node.ForEachElement([&](JsonValue element) { items.push_back(convert(element)); });
    node.ForEachMember([&](std::string_view key, JsonValue member) {
      items.push_back(Value::List({Value::Text(key), convert(member)}));
    });
    return fits ? std::optional(Value::List(std::move(items))) : std::nullopt;
  }

  Value ToStruct(JsonValue object, const Schema& fields) {
    std::vector<Value> values(fields.size());
    object.ForEachMember([&](std::string_view name, JsonValue member) {
      const auto field =
          std::find_if(fields.begin(), fields.end(), [name](const Field& field) { return field.name == name; });
      if (field != fields.end()) values[field - fields.begin()] = ConvertOrNull(member, field->type);
    });
    return Value::List(std::move(values));
  }

  static std::optional<Value> InRange(std::optional<Int128> value, const Type& type) {
    return value && type.range().Contains({*value, *value}) ? std::optional(Value::Integer(*value)) : std::nullopt;
  }

  static std::optional<Value> ToNumber(std::string_view text, const Type& type) {
    if (type.Is(TypeId::kDecimal)) return InRange(ParseDecimal(text, type.precision(), type.scale()), type);
    const std::optional<double> real =
        type.Is(TypeId::kFloat) ? std::optional<double>(ParseFloat(text)) : ParseDouble(text);
    return real ? std::optional(Value::Real(*real)) : std::nullopt;
  }

  static std::optional<Value> FromScalar(JsonValue node, const Type& type) {
    if (node.kind() == JsonKind::kBoolean && type.Is(TypeId::kBoolean)) return Value::Integer(node.raw() == "true");
    if (node.kind() != JsonKind::kInteger && node.kind() != JsonKind::kReal) return std::nullopt;
    if (type.IsReal() || type.Is(TypeId::kDecimal)) return ToNumber(node.raw(), type);
    const std::optional<int64_t> integer = ParseInteger(node.raw());
    if (integer && type.Is(TypeId::kTimestamp)) return InRange(Int128{*integer} * kMicrosPerSecond, type);
    return type.IsIntegral() ? InRange(integer, type) : std::nullopt;
  }

  std::optional<Value> FromString(std::string_view text, const Type& type) const {
    const Options& o = options_;
    std::string bytes;
    switch (type.id()) {
      case TypeId::kBinary:
        return absl::Base64Unescape(text, &bytes) ? std::optional(Value::Text(bytes)) : std::nullopt;
      case TypeId::kDate:
        return InRange(o.date ? o.date->ParseDate(text) : ParseDate(text), type);
      case TypeId::kTimestamp:
        return InRange(o.timestamp ? o.timestamp->ParseTimestamp(text, o.zone) : ParseTimestamp(text, o.zone), type);
      case TypeId::kTimestampNtz:
        return InRange(
            o.timestamp_ntz ? o.timestamp_ntz->ParseTimestamp(text, absl::UTCTimeZone()) : ParseTimestampNtz(text),
            type);
      case TypeId::kDecimal:
        return ToNumber(absl::StrReplaceAll(text, {{",", ""}}), type);
      default:
        if (IsAnsiInterval(type)) return InRange(ParseInterval(text, type), type);
        // In quotes, a real number may only be NaN or infinite.
        return type.IsReal() && std::none_of(text.begin(), text.end(), IsDigit) ? ToNumber(text, type) : std::nullopt;
    }
  }

  const Options& options_;
  bool failed_ = false;
  std::string scratch_;
};

Status FromJson(const Row& row, ColumnBuilder& out) {
  State& state = StateOf(row);
  const Type& type = row.call().type;
  const std::optional<JsonValue> root = state.document->ParseFirst(row.Text(0));
  Converter converter(*state.options);
  Value value;
  if (root && root->kind() == JsonKind::kObject && type.Is(TypeId::kArray) && type.element().Is(TypeId::kStruct)) {
    value = Value::List({converter.ConvertOrNull(*root, type.element())});
  } else if (root) {
    value = converter.ConvertOrNull(*root, type);
  }
  const bool malformed = (converter.failed() || value.is_null()) && !TrimBlanks(row.Text(0)).empty();
  if (malformed && state.options->fail_fast)
    return SqlError(kMalformedRecord, "The JSON {} is malformed, or is no {}.", row.Describe(0), type.ToSql());
  if (malformed && type.Is(TypeId::kStruct)) {
    std::vector<Value> fields = value.items();
    fields.resize(type.fields().size());
    for (size_t i = 0; i < fields.size(); ++i) {
      const Field& field = type.fields()[i];
      if (field.name == state.options->corrupt_column && field.type.Is(TypeId::kString))
        fields[i] = Value::Text(row.Text(0));
    }
    value = Value::List(std::move(fields));
  }
  out.Append(value);
  return OkStatus();
}

bool HasOnlyStringKeys(const Type& type) {
  return (!type.Is(TypeId::kMap) || type.fields()[0].type.Is(TypeId::kString)) &&
         std::all_of(type.fields().begin(), type.fields().end(),
                     [](const Field& field) { return HasOnlyStringKeys(field.type); });
}

// The analyzer turns the schema into a NULL of that type.
StatusOr<ExprPtr> BindFromJson(Call& call) {
  const Type type = WithNullableFields(WithoutCharLengths(call.type(1)));
  if (!type.IsNested() || !HasOnlyStringKeys(type))
    return call.Mismatch(1, "the schema of a STRUCT, an ARRAY or a MAP with STRING keys");
  return BindWithOptions(call, 2, type);
}

StatusOr<ExprPtr> BindToJson(Call& call) {
  if (!call.type(0).IsNested()) return call.Mismatch(0, "a STRUCT, an ARRAY or a MAP");
  return BindWithOptions(call, 1, TypeId::kString);
}

std::string_view ToJson(const Row& row) {
  const Options& options = *StateOf(row).options;
  const auto pointer = [](const std::optional<DatePattern>& pattern) { return pattern ? &*pattern : nullptr; };
  std::string& text = row.scratch();
  AppendValueJson(row.column(0), row.index(), row.type(0), options.zone, options.skip_null_fields, text,
                  {pointer(options.date), pointer(options.timestamp), pointer(options.timestamp_ntz)});
  return text;
}

std::string ToDdl(const Type& type) {
  if (type.Is(TypeId::kArray)) return absl::StrCat("ARRAY<", ToDdl(type.element()), ">");
  if (!type.Is(TypeId::kStruct)) return type.ToSql();
  std::string fields;
  for (const Field& field : type.fields()) {
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    const bool plain =
        !field.name.empty() && !IsDigit(field.name[0]) && std::all_of(field.name.begin(), field.name.end(), is_plain);
    const std::string name =
        plain ? field.name : absl::StrCat("`", absl::StrReplaceAll(field.name, {{"`", "``"}}), "`");
    absl::StrAppend(&fields, fields.empty() ? "" : ", ", name, ": ", ToDdl(field.type));
  }
  return absl::StrCat("STRUCT<", fields, ">");
}

StatusOr<ExprPtr> BindSchemaOfJson(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr bound, BindWithOptions(call, 1, TypeId::kString));
  HEARTH_ASSIGN_OR_RETURN(const Options options, OptionsOf(*bound, call.context()));
  HEARTH_ASSIGN_OR_RETURN(const Value json, call.Constant(0));
  if (json.is_null()) return call.Mismatch(0, "JSON text, not NULL");
  JsonDocument document(options.dialect);
  const std::optional<JsonValue> root = document.ParseFirst(json.text());
  if (!root) return SqlError(kMalformedRecord, "The argument of `schema_of_json` is not valid JSON.");
  JsonShape shape;
  shape.Observe(*root, options.inference);
  return MakeString(ToDdl(shape.type().value_or(Type::Struct({}))));
}

using enum Param;

constexpr Builtin kFunctions[] = {
    {"from_json",
     Takes(kString, kAny, kAny).Optional(1).OrNull().BoundBy(BindFromJson).ByRow<FromJson>(),
     {"Reads JSON by a schema, with an optional map of options.",
      R"(from_json('{"a": [1], "b": "x"}', 'a ARRAY<INT>, b INT'))", "{[1], null}"}},
    {"to_json",
     Takes(kAny, kAny).Optional(1).BoundBy(BindToJson).ByRow<ToJson>(),
     {"Writes a struct, array or map as JSON.", "to_json(named_struct('a', 1, 'b', NULL))", R"({"a":1})"}},
    {"schema_of_json",
     Takes(kString, kAny).Optional(1).BoundBy(BindSchemaOfJson),
     {"The schema of a JSON constant.", R"(schema_of_json('{"a": [1, 2.5]}'))", "STRUCT<a: ARRAY<DOUBLE>>"}},
};

}  // namespace

Family JsonFunctions() { return {"Converting JSON", kFunctions}; }

}  // namespace hearth
