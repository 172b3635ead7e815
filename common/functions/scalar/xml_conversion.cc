#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/formats/conversion.h"
#include "common/functions/formats/xml_printer.h"

namespace hearth {
namespace {

constexpr std::string_view kOptions =
    "rowTag attributePrefix valueTag nullValue excludeAttribute ignoreNamespace ignoreSurroundingSpaces "
    "arrayElementName indent preferDate";

class FromXml {
 public:
  FromXml(const Expr& call, OptionReader& options, const EvalContext& context)
      : style_(XmlStyle::From(options, context, /*for_parsing=*/true)),
        malformed_(options, call.type),
        converter_(Type::Struct(malformed_.data_fields()), style_) {}

  Status Convert(const Row& row, ColumnBuilder& out) {
    const pugi::xml_node root = ParseXml(row.Text(0), document_, pugi::parse_ws_pcdata_single);
    const bool fits =
        converter_.AppendFields(root, [&](size_t i) -> ColumnBuilder& { return malformed_.DataField(i, out); });
    return malformed_.CloseStruct(row, !root || !fits, out);
  }

 private:
  const XmlStyle style_;
  const MalformedText malformed_;
  XmlConverter converter_;
  pugi::xml_document document_;
};

class ToXml {
 public:
  ToXml(const Expr& call, OptionReader& options, const EvalContext& context)
      : printer_(call.args[0]->type.fields(), StyleFrom(options, context), options) {}

  Status Convert(const Row& row, ColumnBuilder& out) const {
    std::string& text = row.scratch();
    HEARTH_RETURN_IF_ERROR(printer_.Append(row.column(0).flat().children, row.column(0).FlatRow(row.index()), text));
    out.AppendText(text);
    return OkStatus();
  }

 private:
  static XmlStyle StyleFrom(OptionReader& options, const EvalContext& context) {
    XmlStyle style = XmlStyle::From(options, context, /*for_parsing=*/false);
    style.spelling.PrintAsSpark();
    return style;
  }

  const XmlPrinter printer_;
};

class SchemaOfXml {
 public:
  SchemaOfXml(const Expr&, OptionReader& options, const EvalContext& context)
      : style_(XmlStyle::From(options, context, /*for_parsing=*/true)) {}

  Status Convert(const Row& row, ColumnBuilder& out) const {
    pugi::xml_document document;
    const pugi::xml_node root = ParseXml(row.Text(0), document);
    XmlShape shape;
    if (!root || !shape.Observe(root, style_))
      return SqlError(kMalformedRecord, "The argument of `schema_of_xml` is not valid XML, or is nested too deeply.");
    out.AppendText(SchemaText(shape.RowType(style_)));
    return OkStatus();
  }

 private:
  const XmlStyle style_;
};

// The analyzer turns the schema into a NULL of that type.
StatusOr<ExprPtr> BindFromXml(Call& call) {
  const Type type = WithNullableFields(WithoutCharLengths(call.type(1)));
  if (!type.Is(TypeId::kStruct) || !HasOnlyStringKeys(type))
    return call.Mismatch(1, "the schema of a STRUCT whose maps have STRING keys");
  return BindConversion<FromXml>(call, 2, type, kOptions);
}

StatusOr<ExprPtr> BindToXml(Call& call) {
  if (!call.Is(0, TypeId::kStruct)) return call.Mismatch(0, "a STRUCT");
  return BindConversion<ToXml>(call, 1, TypeId::kString, kOptions);
}

StatusOr<ExprPtr> BindSchemaOfXml(Call& call) { return BindSchemaOf<SchemaOfXml>(call, kOptions); }

using enum Param;

constexpr Builtin kFunctions[] = {
    {"from_xml",
     Takes(kString, kAny, kAny).Optional(1).OrNull().BoundBy(BindFromXml).ByRow<ConvertRow<FromXml>>(),
     {"Reads one XML element by a schema, with an optional map of options.",
      R"(from_xml('<p id="7"><a>1</a><a>2</a></p>', '_id INT, a ARRAY<INT>'))", "{7, [1, 2]}"}},
    {"to_xml",
     Takes(kAny, kAny).Optional(1).OrNull().BoundBy(BindToXml).ByRow<ConvertRow<ToXml>>(),
     {"Writes a struct as an XML element.", "to_xml(named_struct('a', 1), map('indent', ''))", "<ROW><a>1</a></ROW>"}},
    {"schema_of_xml",
     Takes(kString, kAny).Optional(1).BoundBy(BindSchemaOfXml).ByRow<ConvertRow<SchemaOfXml>>(),
     {"The schema of an XML constant.", "schema_of_xml('<p><a>1</a></p>')", "STRUCT<a: BIGINT>"}},
};

}  // namespace

Family XmlFunctions() { return {"Converting XML", kFunctions}; }

}  // namespace hearth
