#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/formats/conversion.h"
#include "common/functions/formats/json_converter.h"
#include "common/functions/formats/json_printer.h"
#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

constexpr std::string_view kOptions =
    "ignoreNullFields pretty allowComments allowSingleQuotes allowUnquotedFieldNames allowNumericLeadingZeros "
    "allowNonNumericNumbers allowBackslashEscapingAnyCharacter allowUnquotedControlChars primitivesAsString "
    "prefersDecimal";

class FromJson {
 public:
  FromJson(const Expr& call, OptionReader& options, const EvalContext& context)
      : type_(call.type),
        spelling_(FieldSpelling::From(options, context, /*for_parsing=*/true)),
        malformed_(options, type_),
        document_(JsonDialectFrom(options)),
        converter_({"", type_.Is(TypeId::kStruct) ? Type::Struct(malformed_.data_fields()) : type_}, spelling_) {
    if (type_.Is(TypeId::kArray) && type_.element().Is(TypeId::kStruct)) element_.emplace(type_.fields()[0], spelling_);
  }

  Status Convert(const Row& row, ColumnBuilder& out) {
    std::optional<JsonValue> root = document_.ParseFirst(row.Text(0));
    const bool is_object = root && root->kind() == JsonKind::kObject;
    std::optional<JsonConverter::Mismatch> mismatch;
    if (!root && TrimBlanks(row.Text(0)).empty()) {
      out.AppendNull();
      return OkStatus();
    }
    if (type_.Is(TypeId::kStruct)) {
      converter_.AppendFields(root, [&](size_t i) -> ColumnBuilder& { return malformed_.DataField(i, out); }, mismatch);
      return malformed_.CloseStruct(row, !is_object || mismatch, out);
    }
    if (element_ && is_object) {
      element_->Append(*root, out.child(0), mismatch);
      out.CloseNested();
    } else if (root) {
      converter_.Append(*root, out, mismatch);
    } else {
      out.AppendNull();
    }
    return malformed_.Check(row, !root || root->kind() == JsonKind::kNull || mismatch);
  }

 private:
  const Type type_;
  const FieldSpelling spelling_;
  const MalformedText malformed_;
  JsonDocument document_;
  JsonConverter converter_;
  std::optional<JsonConverter> element_;  // An object alone also counts as an array of structs.
};

class ToJson {
 public:
  ToJson(const Expr& call, OptionReader& options, const EvalContext& context)
      : printer_(call.args[0]->type, StyleFrom(options, context)) {}

  Status Convert(const Row& row, ColumnBuilder& out) const {
    std::string& text = row.scratch();
    printer_.Append(row.column(0), row.index(), text);
    out.AppendText(text);
    return OkStatus();
  }

 private:
  static JsonStyle StyleFrom(OptionReader& options, const EvalContext& context) {
    JsonStyle style = JsonStyle::From(options, context);
    style.spelling.PrintAsSpark();
    return style;
  }

  const JsonPrinter printer_;
};

class SchemaOfJson {
 public:
  SchemaOfJson(const Expr&, OptionReader& options, const EvalContext&)
      : document_(JsonDialectFrom(options)),
        rules_{options.Flag("primitivesAsString"), options.Flag("prefersDecimal")} {}

  Status Convert(const Row& row, ColumnBuilder& out) {
    JsonShape shape;
    if (std::optional<JsonValue> root = document_.ParseFirst(row.Text(0))) {
      shape.Observe(*root, rules_);
    } else if (!TrimBlanks(row.Text(0)).empty()) {
      return SqlError(kMalformedRecord, "The argument of `schema_of_json` is not valid JSON.");
    }
    out.AppendText(SchemaText(shape.type().value_or(Type::Struct({}))));
    return OkStatus();
  }

 private:
  JsonDocument document_;
  const JsonShape::Rules rules_;
};

// The analyzer turns the schema into a NULL of that type.
StatusOr<ExprPtr> BindFromJson(Call& call) {
  const Type type = WithNullableFields(WithoutCharLengths(call.type(1)));
  if (!type.IsNested() || !HasOnlyStringKeys(type))
    return call.Mismatch(1, "the schema of a STRUCT, an ARRAY or a MAP with STRING keys");
  return BindConversion<FromJson>(call, 2, type, kOptions);
}

StatusOr<ExprPtr> BindToJson(Call& call) {
  if (!call.type(0).IsNested()) return call.Mismatch(0, "a STRUCT, an ARRAY or a MAP");
  return BindConversion<ToJson>(call, 1, TypeId::kString, kOptions);
}

StatusOr<ExprPtr> BindSchemaOfJson(Call& call) { return BindSchemaOf<SchemaOfJson>(call, kOptions); }

using enum Param;

constexpr Builtin kFunctions[] = {
    {"from_json",
     Takes(kString, kAny, kAny).Optional(1).OrNull().BoundBy(BindFromJson).ByRow<ConvertRow<FromJson>>(),
     {"Reads JSON by a schema, with an optional map of options.",
      R"(from_json('{"a": [1], "b": "x"}', 'a ARRAY<INT>, b INT'))", "{[1], null}"}},
    {"to_json",
     Takes(kAny, kAny).Optional(1).OrNull().BoundBy(BindToJson).ByRow<ConvertRow<ToJson>>(),
     {"Writes a struct, array or map as JSON.", "to_json(named_struct('a', 1, 'b', NULL))", R"({"a":1})"}},
    {"schema_of_json",
     Takes(kString, kAny).Optional(1).BoundBy(BindSchemaOfJson).ByRow<ConvertRow<SchemaOfJson>>(),
     {"The schema of a JSON constant.", R"(schema_of_json('{"a": [1, 2.5]}'))", "STRUCT<a: ARRAY<DOUBLE>>"}},
};

}  // namespace

Family JsonFunctions() { return {"Converting JSON", kFunctions}; }

}  // namespace hearth
