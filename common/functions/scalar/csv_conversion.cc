#include <algorithm>

#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/formats/conversion.h"
#include "common/functions/formats/csv_printer.h"

namespace hearth {
namespace {

constexpr std::string_view kOptions =
    "sep delimiter quote escape header inferSchema preferDate nullValue emptyValue nanValue positiveInf negativeInf "
    "ignoreLeadingWhiteSpace ignoreTrailingWhiteSpace quoteAll escapeQuotes maxColumns maxCharsPerColumn";

// Splits a string that is one record, whatever line breaks it holds.
class LineSplitter {
 public:
  explicit LineSplitter(OptionReader& options) : dialect_(DialectFrom(options)), splitter_(dialect_) {}

  // Valid until the next call.
  std::span<const CsvField> Split(std::string_view line) {
    splitter_.Start(line, CsvSplitter::Rest::kNothing);
    const std::span<const CsvRecord> records = splitter_.Split(1);
    if (!records.empty()) return splitter_.FieldsOf(records[0]);
    blank_ = {line.data(), dialect_.trim_start || dialect_.trim_end ? 0 : static_cast<uint32_t>(line.size()), false};
    return {&blank_, 1};
  }

 private:
  static CsvDialect DialectFrom(OptionReader& options) {
    CsvDialect dialect = CsvDialect::From(options);
    dialect.line_end = '\xFF';  // No UTF-8 holds it.
    return dialect;
  }

  const CsvDialect dialect_;
  CsvSplitter splitter_;
  CsvField blank_{};
};

// Spark reads these only without spaces around them.
bool IsPadded(std::string_view text, const Type& type) {
  return (type.IsExactNumeric() || type.Is(TypeId::kBoolean)) && !text.empty() &&
         (static_cast<uint8_t>(text.front()) <= ' ' || static_cast<uint8_t>(text.back()) <= ' ');
}

class FromCsv {
 public:
  FromCsv(const Expr& call, OptionReader& options, const EvalContext& context)
      : spelling_(FieldSpelling::From(options, context, /*for_parsing=*/true)),
        blanks_(CsvBlanks::From(options)),
        malformed_(options, call.type),
        splitter_(options) {
    for (const Field& field : malformed_.data_fields()) parsers_.emplace_back(field.type, spelling_);
  }

  Status Convert(const Row& row, ColumnBuilder& out) {
    const std::span<const CsvField> fields = splitter_.Split(row.Text(0));
    bool fits = fields.size() == parsers_.size();
    for (size_t i = 0; i < parsers_.size(); ++i) {
      ColumnBuilder& values = malformed_.DataField(i, out);
      const std::optional<std::string_view> text = i < fields.size() ? blanks_.ValueOf(fields[i]) : std::nullopt;
      if (text && !IsPadded(*text, malformed_.data_fields()[i].type) && parsers_[i].Append(*text, values)) continue;
      values.AppendNull();
      fits &= !text;
    }
    return malformed_.CloseStruct(row, !fits, out);
  }

 private:
  const FieldSpelling spelling_;
  const CsvBlanks blanks_;
  const MalformedText malformed_;
  LineSplitter splitter_;
  std::vector<FieldParser> parsers_;
};

class ToCsv {
 public:
  ToCsv(const Expr& call, OptionReader& options, const EvalContext& context)
      : printer_(call.args[0]->type.fields(), options, context, CsvPrinter::Target::kString) {}

  Status Convert(const Row& row, ColumnBuilder& out) {
    std::string& text = row.scratch();
    printer_.Append(row.column(0).flat().children, row.column(0).FlatRow(row.index()), text);
    text.empty() ? out.AppendNull() : out.AppendText(text);
    return OkStatus();
  }

 private:
  CsvPrinter printer_;
};

class SchemaOfCsv {
 public:
  SchemaOfCsv(const Expr&, OptionReader& options, const EvalContext& context)
      : spelling_(FieldSpelling::From(options, context, /*for_parsing=*/true)),
        blanks_(CsvBlanks::From(options)),
        splitter_(options) {}

  Status Convert(const Row& row, ColumnBuilder& out) {
    Schema schema;
    for (const CsvField& field : splitter_.Split(row.Text(0))) {
      TypeGuess guess;
      const std::optional<std::string_view> text = blanks_.ValueOf(field);
      if (text) guess.Observe(*text, spelling_);
      Type type = guess.type();
      if (text && IsPadded(*text, type)) type = type.IsNumeric() ? TypeId::kDouble : TypeId::kString;
      schema.push_back({absl::StrCat("_c", schema.size()), std::move(type)});
    }
    out.AppendText(SchemaText(Type::Struct(std::move(schema))));
    return OkStatus();
  }

 private:
  const FieldSpelling spelling_;
  const CsvBlanks blanks_;
  LineSplitter splitter_;
};

// The analyzer turns the schema into a NULL of that type.
StatusOr<ExprPtr> BindFromCsv(Call& call) {
  const Type type = WithNullableFields(WithoutCharLengths(call.type(1)));
  if (!type.Is(TypeId::kStruct) || std::ranges::any_of(type.fields(), &Type::IsNested, &Field::type))
    return call.Mismatch(1, "the schema of a STRUCT without nested fields");
  return BindConversion<FromCsv>(call, 2, type, kOptions);
}

StatusOr<ExprPtr> BindToCsv(Call& call) {
  if (!call.Is(0, TypeId::kStruct)) return call.Mismatch(0, "a STRUCT");
  return BindConversion<ToCsv>(call, 1, TypeId::kString, kOptions);
}

StatusOr<ExprPtr> BindSchemaOfCsv(Call& call) { return BindSchemaOf<SchemaOfCsv>(call, kOptions); }

using enum Param;

constexpr Builtin kFunctions[] = {
    {"from_csv",
     Takes(kString, kAny, kAny).Optional(1).BoundBy(BindFromCsv).ByRow<ConvertRow<FromCsv>>(),
     {"Reads one CSV record by a schema, with an optional map of options.",
      "from_csv('1;x', 'a INT, b DATE', map('sep', ';'))", "{1, null}"}},
    {"to_csv",
     Takes(kAny, kAny).Optional(1).OrNull().BoundBy(BindToCsv).ByRow<ConvertRow<ToCsv>>(),
     {"Writes a struct as one CSV record.", "to_csv(struct(1, 'a,b'))", R"(1,"a,b")"}},
    {"schema_of_csv",
     Takes(kString, kAny).Optional(1).BoundBy(BindSchemaOfCsv).ByRow<ConvertRow<SchemaOfCsv>>(),
     {"The schema of a CSV constant.", "schema_of_csv('1,abc')", "STRUCT<_c0: INT, _c1: STRING>"}},
};

}  // namespace

Family CsvFunctions() { return {"Converting CSV", kFunctions}; }

}  // namespace hearth
