#include "common/functions/formats/xml_printer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/functions/call.h"
#include "common/functions/row.h"
#include "common/functions/text/values.h"

namespace hearth {

Status CheckXmlName(std::string_view name) {
  const auto may_start = [](unsigned char c) { return absl::ascii_isalpha(c) || c == '_' || c == ':' || c >= 0x80; };
  const auto may_follow = [&](char c) { return may_start(c) || absl::ascii_isdigit(c) || c == '-' || c == '.'; };
  if (!name.empty() && may_start(name[0]) && std::ranges::all_of(name, may_follow)) return OkStatus();
  return SqlError(kInvalidParameter, "XML cannot have an element or attribute named `{}`.", name);
}

XmlPrinter::XmlPrinter(Schema schema, XmlStyle style, const OptionReader& options)
    : schema_(std::move(schema)),
      style_(std::move(style)),
      row_name_(options.Text("rowTag", "ROW")),
      item_name_(options.Text("arrayElementName", "item")),
      indent_(options.Text("indent", "    ")) {}

Status XmlPrinter::Append(const Columns& fields, size_t row, std::string& out) const {
  return AppendElement(row_name_, FieldsOf(fields, row, schema_), 0, out);
}

XmlPrinter::Members XmlPrinter::FieldsOf(const Columns& fields, size_t row, const Schema& schema) {
  Members members;
  for (size_t i = 0; i < schema.size(); ++i) members.push_back({schema[i].name, *fields[i], row, schema[i].type});
  return members;
}

// What an element holds. A plain value is its text.
XmlPrinter::Members XmlPrinter::MembersOf(const Member& nested) const {
  const auto& [name, column, row, type] = nested;
  if (!type.IsNested() || column.IsNull(row)) return {{style_.value_name, column, row, type}};
  if (type.Is(TypeId::kStruct)) return FieldsOf(column.flat().children, column.FlatRow(row), type.fields());
  if (type.Is(TypeId::kArray)) return {{item_name_, column, row, type}};
  Members members;
  const auto [entries, begin, end] = ElementsAt(column, row);
  for (size_t i = begin; i < end; ++i) {
    const Columns& parts = entries.flat().children;
    std::string key;
    AppendValueText(*parts[0], entries.FlatRow(i), type.fields()[0].type, style_.spelling.zone, TextStyle::kCast, key);
    members.push_back({std::move(key), *parts[1], entries.FlatRow(i), type.fields()[1].type});
  }
  return members;
}

// An array is an element for each of its values.
Status XmlPrinter::AppendMember(const Member& member, int depth, std::string& out) const {
  const auto append = [&](const Member& one) {
    if (IsLeftOut(one)) return OkStatus();
    if (!indent_.empty()) out += '\n';
    for (int i = 0; i < depth; ++i) out += indent_;
    return AppendElement(one.name, MembersOf(one), depth, out);
  };
  if (!member.type.Is(TypeId::kArray) || member.column.IsNull(member.row)) return append(member);
  const auto [items, begin, end] = ElementsAt(member.column, member.row);
  for (size_t i = begin; i < end; ++i)
    HEARTH_RETURN_IF_ERROR(append({member.name, items, i, member.type.fields()[0].type}));
  return OkStatus();
}

Status XmlPrinter::AppendElement(std::string_view name, const Members& members, int depth, std::string& out) const {
  const auto is_attribute = [&](const Member& member) {
    return !style_.attribute_prefix.empty() && member.name.starts_with(style_.attribute_prefix) &&
           member.name != style_.value_name;
  };
  HEARTH_RETURN_IF_ERROR(CheckXmlName(name));
  absl::StrAppend(&out, "<", name);
  for (const Member& member : members) {
    if (!is_attribute(member) || IsLeftOut(member)) continue;
    const std::string attribute = member.name.substr(style_.attribute_prefix.size());
    HEARTH_RETURN_IF_ERROR(CheckXmlName(attribute));
    absl::StrAppend(&out, " ", attribute, "=\"");
    HEARTH_RETURN_IF_ERROR(AppendText(member, /*in_quotes=*/true, out));
    out += '"';
  }
  out += '>';
  const size_t empty = out.size();
  bool ends_in_text = false;
  for (const Member& member : members) {
    if (is_attribute(member) || IsLeftOut(member)) continue;
    ends_in_text = member.name == style_.value_name;
    HEARTH_RETURN_IF_ERROR(ends_in_text ? AppendText(member, /*in_quotes=*/false, out)
                                        : AppendMember(member, depth + 1, out));
  }
  if (out.size() == empty && !ends_in_text) {
    out.insert(empty - 1, "/");
    return OkStatus();
  }
  if (!ends_in_text && !indent_.empty()) out += '\n';
  for (int i = 0; i < depth && !ends_in_text; ++i) out += indent_;
  absl::StrAppend(&out, "</", name, ">");
  return OkStatus();
}

Status XmlPrinter::AppendText(const Member& member, bool in_quotes, std::string& out) const {
  std::string text;
  if (member.column.IsNull(member.row)) {
    text = style_.null_text.value_or("");
  } else if (!AppendDateTime(member.column, member.row, member.type, style_.spelling, text)) {
    AppendValueText(member.column, member.row, member.type, style_.spelling.zone, TextStyle::kShow, text);
  }
  for (const char c : text) {
    if (c == '&' || c == '<' || (c == '>' && out.ends_with("]]")) || (in_quotes && c == '"')) {
      out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&quot;";
    } else if (c == '\r' || (in_quotes && (c == '\n' || c == '\t'))) {
      absl::StrAppend(&out, "&#x", absl::Hex(c), ";");
    } else if (static_cast<unsigned char>(c) >= ' ' || c == '\n' || c == '\t') {
      out += c;
    } else {
      return SqlError(kInvalidParameter, "XML cannot hold the control character {}.", static_cast<int>(c));
    }
  }
  return OkStatus();
}

}  // namespace hearth
