#include "common/functions/formats/json_printer.h"

#include <cmath>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "common/functions/row.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

void BreakLine(size_t depth, std::string& out) { out.append(1, '\n').append(2 * depth, ' '); }

std::string QuotedKey(const Column& keys, size_t row, const Type& type, const absl::TimeZone& zone) {
  std::string text, quoted;
  AppendValueText(keys, row, type, zone, TextStyle::kCast, text);
  if (type.IsNested())
    text = absl::StrCat("[", absl::StrReplaceAll(text.substr(1, text.size() - 2), {{", ", ","}}), "]");
  AppendJsonString(text, quoted);
  return quoted;
}

}  // namespace

JsonStyle JsonStyle::From(OptionReader& options, const EvalContext& context) {
  return {FieldSpelling::From(options, context, /*for_parsing=*/false), options.Flag("ignoreNullFields", true),
          options.Flag("pretty")};
}

JsonPrinter::JsonPrinter(const Type& type, JsonStyle style) : root_(MakeNode({"", type})), style_(std::move(style)) {}

JsonPrinter::Node JsonPrinter::MakeNode(const Field& field) {
  Node node{field.type};
  AppendJsonString(field.name, node.name);
  for (const Field& child : field.type.fields()) node.children.push_back(MakeNode(child));
  return node;
}

void JsonPrinter::AppendValue(const Node& node, const Column& column, size_t row, int depth, std::string& out) const {
  if (column.IsNull(row)) {
    out += "null";
  } else if (!node.type.IsNested()) {
    AppendScalar(node.type, column, row, out);
  } else if (node.type.Is(TypeId::kStruct)) {
    AppendStruct(node, column.flat().children, column.FlatRow(row), depth, out);
  } else if (node.type.Is(TypeId::kMap)) {
    AppendMap(node, column, row, depth, out);
  } else {
    AppendArray(node, column, row, depth, out);
  }
}

void JsonPrinter::AppendScalar(const Type& type, const Column& column, size_t row, std::string& out) const {
  if (type.Is(TypeId::kString)) return AppendJsonString(column.TextAt(row), out);
  if (type.Is(TypeId::kBinary)) return AppendJsonString(absl::Base64Escape(column.TextAt(row)), out);
  if (type.IsExactNumeric()) {
    const auto print = style_.spelling.prints_exponents && type.scale() > 0 ? PrintJavaDecimal : PrintDecimal;
    char digits[kMaxNumberText];
    out.append(digits, print(column.IntegerAt(row), type.scale(), digits) - digits);
    return;
  }
  if (type.IsReal() ? std::isfinite(column.RealAt(row)) : type.Is(TypeId::kBoolean)) {
    return AppendValueText(column, row, type, style_.spelling.zone, TextStyle::kCast, out);
  }
  std::string text;
  if (!AppendDateTime(column, row, type, style_.spelling, text)) {
    AppendValueText(column, row, type, style_.spelling.zone, TextStyle::kCast, text);
  }
  AppendJsonString(text, out);
}

void JsonPrinter::AppendStruct(const Node& node, const Columns& fields, size_t row, int depth, std::string& out) const {
  out += '{';
  bool is_empty = true;
  for (size_t i = 0; i < node.children.size(); ++i) {
    if (style_.skips_null_fields && fields[i]->IsNull(row)) continue;
    BeginMember(node.children[i].name, std::exchange(is_empty, false), depth, out);
    AppendValue(node.children[i], *fields[i], row, depth + 1, out);
  }
  EndObject(is_empty, depth, out);
}

void JsonPrinter::AppendMap(const Node& node, const Column& maps, size_t row, int depth, std::string& out) const {
  const Elements entries = ElementsAt(maps, row);
  const Columns& parts = entries.column.flat().children;
  out += '{';
  for (size_t i = entries.begin; i < entries.end; ++i) {
    const size_t entry = entries.column.FlatRow(i);
    BeginMember(QuotedKey(*parts[0], entry, node.children[0].type, style_.spelling.zone), i == entries.begin, depth,
                out);
    AppendValue(node.children[1], *parts[1], entry, depth + 1, out);
  }
  EndObject(entries.size() == 0, depth, out);
}

void JsonPrinter::AppendArray(const Node& node, const Column& arrays, size_t row, int depth, std::string& out) const {
  const Elements elements = ElementsAt(arrays, row);
  out += '[';
  for (size_t i = elements.begin; i < elements.end; ++i) {
    if (i > elements.begin) out += ',';
    if (style_.pretty) out += ' ';
    AppendValue(node.children[0], elements.column, i, depth, out);
  }
  if (style_.pretty) out += ' ';
  out += ']';
}

void JsonPrinter::BeginMember(std::string_view name, bool is_first, int depth, std::string& out) const {
  if (!is_first) out += ',';
  if (style_.pretty) BreakLine(depth + 1, out);
  out += name;
  style_.pretty ? out += " : " : out += ':';
}

void JsonPrinter::EndObject(bool is_empty, int depth, std::string& out) const {
  if (style_.pretty) is_empty ? out.push_back(' ') : BreakLine(depth, out);
  out += '}';
}

}  // namespace hearth
