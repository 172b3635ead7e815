#include "common/functions/formats/xml_values.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "absl/strings/match.h"
#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

using Part = XmlConverter::Part;

constexpr int kMaxDepth = 100;

// Calls `visit(name, part)` for the attributes, children and runs of text of an element.
template <typename Visitor>
void ForEachPart(pugi::xml_node element, const XmlStyle& style, Visitor visit) {
  const auto local = [&](std::string_view name) {
    return style.keeps_namespaces ? name : name.substr(name.rfind(':') + 1);
  };
  for (const pugi::xml_attribute attribute : element.attributes()) {
    if (!style.reads_attributes) break;
    visit(absl::StrCat(style.attribute_prefix, local(attribute.name())), Part{.text = attribute.value()});
  }
  for (const pugi::xml_node child : element.children()) {
    if (child.type() == pugi::node_element) {
      visit(local(child.name()), Part{child});
    } else if (!TrimBlanks(child.value()).empty()) {
      visit(style.value_name, Part{.text = child.value()});
    }
  }
}

bool HasChildElement(pugi::xml_node element) {
  return element.find_child([](pugi::xml_node child) { return child.type() == pugi::node_element; });
}

// What stands between its tags. It may be put in `scratch`.
std::string_view ContentsOf(pugi::xml_node element, std::string& scratch) {
  const bool has_markup = HasChildElement(element);
  if (!has_markup && element.first_child() == element.last_child()) return element.first_child().value();
  std::ostringstream text;
  for (const pugi::xml_node child : element.children()) {
    if (child.type() == pugi::node_element) {
      child.print(text, "", pugi::format_raw | pugi::format_no_escapes | pugi::format_no_empty_element_tags);
    } else {
      text << child.value();
    }
  }
  return scratch = std::move(text).str();
}

}  // namespace

XmlStyle XmlStyle::From(OptionReader& options, const EvalContext& context, bool for_parsing) {
  return {.spelling = FieldSpelling::From(options, context, for_parsing),
          .attribute_prefix = options.Text("attributePrefix", "_"),
          .value_name = options.Text("valueTag", "_VALUE"),
          .null_text = options.Find("nullValue"),
          .reads_attributes = !options.Flag("excludeAttribute"),
          .keeps_namespaces = !options.Flag("ignoreNamespace"),
          .trims = options.Flag("ignoreSurroundingSpaces", true)};
}

XmlConverter::XmlConverter(const Type& type, const XmlStyle& style)
    : type_(type), style_(&style), parser_(type, style.spelling), parts_(type.fields().size()) {
  for (const Field& field : type.fields()) children_.emplace_back(field.type, style);
}

bool XmlConverter::AppendFields(pugi::xml_node element, const std::function<ColumnBuilder&(size_t)>& builder) {
  const Schema& fields = type_.fields();
  for (std::vector<Part>& parts : parts_) parts.clear();
  ForEachPart(element, *style_, [&](std::string_view name, const Part& part) {
    auto field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end())
      field =
          std::ranges::find_if(fields, [&](const Field& other) { return absl::EqualsIgnoreCase(other.name, name); });
    if (field != fields.end()) parts_[field - fields.begin()].push_back(part);
  });
  bool fits = true;
  for (size_t i = 0; i < fields.size(); ++i) fits &= children_[i].AppendAll(parts_[i], builder(i));
  return fits;
}

// An array takes them all, and any other type the last.
bool XmlConverter::AppendAll(std::span<const Part> parts, ColumnBuilder& out) {
  if (parts.empty()) {
    out.AppendNull();
    return true;
  }
  if (!type_.Is(TypeId::kArray)) return Append(parts.back(), out);
  bool fits = true;
  for (const Part& part : parts) fits &= children_[0].Append(part, out.child(0));
  out.CloseNested();
  return fits;
}

bool XmlConverter::Append(const Part& part, ColumnBuilder& out) {
  const pugi::xml_node element = part.element;
  std::string scratch;
  if (!type_.IsNested()) return AppendText(element ? ContentsOf(element, scratch) : part.text, out);
  const bool is_empty = !element.first_child() && !(style_->reads_attributes && element.first_attribute());
  if (is_empty && !(element && type_.Is(TypeId::kStruct))) {
    out.AppendNull();
    return part.text.empty();
  }
  if (type_.Is(TypeId::kMap)) return AppendMap(element, out);
  if (type_.Is(TypeId::kArray)) {
    parts_[0].clear();
    ForEachPart(element, *style_, [&](std::string_view, const Part& item) { parts_[0].push_back(item); });
    return AppendAll(parts_[0], out);
  }
  const bool fits = AppendFields(element, [&](size_t i) -> ColumnBuilder& { return out.child(i); });
  out.CloseNested();
  return fits;
}

bool XmlConverter::AppendText(std::string_view text, ColumnBuilder& out) const {
  if (style_->trims) text = TrimBlanks(text);
  if (type_.Is(TypeId::kBoolean) && (text == "0" || text == "1")) text = text == "1" ? "true" : "false";
  const bool is_null = text == style_->null_text || (text.empty() && !type_.Is(TypeId::kString));
  if (!is_null && parser_.Append(text, out)) return true;
  out.AppendNull();
  return is_null;
}

// The last value of a key wins.
bool XmlConverter::AppendMap(pugi::xml_node element, ColumnBuilder& out) {
  std::vector<std::pair<std::string, Part>> entries;
  std::map<std::string, size_t> positions;
  ForEachPart(element, *style_, [&](std::string_view name, const Part& part) {
    const auto [position, is_new] = positions.emplace(name, entries.size());
    (is_new ? entries.emplace_back(name, part) : entries[position->second]).second = part;
  });
  bool fits = true;
  for (const auto& [name, part] : entries) {
    out.child(0).child(0).AppendText(name);
    fits &= children_[1].AppendAll({&part, 1}, out.child(0).child(1));
    out.child(0).CloseNested();
  }
  out.CloseNested();
  return fits;
}

bool XmlShape::Observe(pugi::xml_node element, const XmlStyle& style, int depth) {
  if (depth > kMaxDepth) return false;
  std::set<const XmlShape*> seen;
  bool fits = true;
  ForEachPart(element, style, [&](std::string_view name, const Part& part) {
    XmlShape& child = children_[std::string(name)];
    child.repeats_ |= !seen.insert(&child).second && (part.element || HasChildElement(element));
    if (part.element) {
      fits &= child.Observe(part.element, style, depth + 1);
    } else if (!part.text.empty() && part.text != style.null_text) {
      child.guess_.Observe(part.text, style.spelling);
    }
  });
  return fits;
}

Type XmlShape::RowType(const XmlStyle& style) const {
  Schema fields;
  for (const auto& [name, child] : children_) {
    const Type type = child.ValueType(style);
    fields.push_back({name, child.repeats_ ? Type::Array(type) : type});
  }
  return Type::Struct(std::move(fields));
}

// An element that has nothing but text is a plain value.
Type XmlShape::ValueType(const XmlStyle& style) const {
  if (children_.empty()) return guess_.type().Is(TypeId::kInt) ? TypeId::kLong : guess_.type();
  const auto& [name, first] = *children_.begin();
  return children_.size() == 1 && name == style.value_name ? first.ValueType(style) : RowType(style);
}

}  // namespace hearth
