#include "common/functions/formats/csv_printer.h"

#include "common/functions/row.h"
#include "common/functions/text/values.h"

namespace hearth {

CsvPrinter::CsvPrinter(Schema schema, OptionReader& options, const EvalContext& context, Target target)
    : schema_(std::move(schema)),
      dialect_(CsvDialect::From(options)),
      spelling_(FieldSpelling::From(options, context, /*for_parsing=*/false)),
      quote_all_(options.Flag("quoteAll")),
      // Readers skip blank lines.
      quotes_blanks_(target == Target::kFile && schema_.size() == 1),
      null_text_(options.Text("nullValue")),
      empty_text_(options.Text("emptyValue", dialect_.quote ? std::string(2, dialect_.quote) : "")) {
  for (const char c : {'\n', '\r', dialect_.line_end ? dialect_.line_end : '\n'})
    special_[static_cast<uint8_t>(c)] = true;
  if (dialect_.separator.size() == 1) special_[static_cast<uint8_t>(dialect_.separator[0])] = true;
  special_[static_cast<uint8_t>(dialect_.quote)] |= options.Flag("escapeQuotes", true);
  if (null_text_.empty() && (quotes_blanks_ || quote_all_)) null_text_ = empty_text_;
  if (target == Target::kFile) return;
  dialect_.trim_start = options.Flag("ignoreLeadingWhiteSpace", true);
  dialect_.trim_end = options.Flag("ignoreTrailingWhiteSpace", true);
  spelling_.PrintAsSpark();
}

std::string CsvPrinter::Header() const {
  std::string line;
  for (const Field& field : schema_) {
    if (&field != &schema_[0]) line += dialect_.separator;
    AppendField(field.name, &field == &schema_[0], line);
  }
  return line;
}

void CsvPrinter::Append(const Columns& fields, size_t row, std::string& out) {
  for (size_t i = 0; i < schema_.size(); ++i) {
    if (i > 0) dialect_.separator.size() == 1 ? out += dialect_.separator[0] : out += dialect_.separator;
    if (fields[i]->IsNull(row)) {
      out += null_text_;
    } else {
      AppendField(TextOf(*fields[i], row, schema_[i].type), i == 0, out);
    }
  }
}

std::string_view CsvPrinter::TextOf(const Column& column, size_t row, const Type& type) {
  if (type.Is(TypeId::kString)) return column.TextAt(row);
  if (type.IsIntegral()) return {number_, PrintInteger(column.Int64At(row), number_)};
  if (type.Is(TypeId::kDecimal))
    return {number_, (spelling_.prints_exponents ? PrintJavaDecimal : PrintDecimal)(column.IntegerAt(row), type.scale(),
                                                                                    number_)};
  scratch_.clear();
  AppendValue(column, row, type, scratch_);
  return scratch_;
}

// A nested value is as show() has it, apart from its dates and NULLs.
void CsvPrinter::AppendValue(const Column& column, size_t row, const Type& type, std::string& out) const {
  if (AppendDateTime(column, row, type, spelling_, out)) return;
  if (!type.IsNested()) return AppendValueText(column, row, type, spelling_.zone, TextStyle::kShow, out);
  const Schema& fields = type.fields();
  out += type.Is(TypeId::kArray) ? '[' : '{';
  if (type.Is(TypeId::kStruct)) {
    for (size_t i = 0; i < fields.size(); ++i)
      AppendPart(*column.flat().children[i], column.FlatRow(row), fields[i].type, i > 0 ? "," : "", out);
  } else {
    const auto [items, begin, end] = ElementsAt(column, row);
    for (size_t i = begin; i < end; ++i) {
      if (type.Is(TypeId::kArray)) {
        AppendPart(items, i, fields[0].type, i > begin ? "," : "", out);
        continue;
      }
      AppendPart(*items.flat().children[0], items.FlatRow(i), fields[0].type, i > begin ? "," : "", out);
      AppendPart(*items.flat().children[1], items.FlatRow(i), fields[1].type, " ->", out);
    }
  }
  out += type.Is(TypeId::kArray) ? ']' : '}';
}

void CsvPrinter::AppendPart(const Column& column, size_t row, const Type& type, std::string_view before,
                            std::string& out) const {
  out += before;
  if (column.IsNull(row) && (null_text_.empty() || null_text_ == empty_text_)) return;
  if (!before.empty()) out += ' ';
  if (!column.IsNull(row)) return AppendValue(column, row, type, out);
  out += null_text_;
}

bool CsvPrinter::NeedsQuotes(std::string_view text, bool is_first) const {
  bool special =
      quote_all_ || text[0] == dialect_.quote || (is_first && text[0] == (dialect_.comment ? dialect_.comment : '#'));
  for (const char c : text) special |= special_[static_cast<uint8_t>(c)];
  if (dialect_.separator.size() > 1) special |= text.find_first_of(dialect_.separator) != std::string_view::npos;
  return dialect_.quote && (special || (quotes_blanks_ && TrimBlanks(text).empty()));
}

void CsvPrinter::AppendField(std::string_view text, bool is_first, std::string& out) const {
  while (dialect_.trim_start && !text.empty() && TrimBlanks(text.substr(0, 1)).empty()) text.remove_prefix(1);
  while (dialect_.trim_end && !text.empty() && TrimBlanks(text.substr(text.size() - 1)).empty()) text.remove_suffix(1);
  if (text.empty() || !NeedsQuotes(text, is_first)) {
    out += text.empty() ? empty_text_ : text;
    return;
  }
  const char escape = dialect_.escape ? dialect_.escape : dialect_.quote;
  out += dialect_.quote;
  for (const char c : text) {
    if (c == dialect_.quote || c == escape) out += escape;
    out += c;
  }
  out += dialect_.quote;
}

}  // namespace hearth
