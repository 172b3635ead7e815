#pragma once

#include <map>

#include "common/functions/formats/fields.h"
#include "common/functions/formats/xml_document.h"

namespace hearth {

// Between XML elements and SQL values. An element's attributes, children and text all become fields.

struct XmlStyle {
  FieldSpelling spelling;
  std::string attribute_prefix;
  std::string value_name;  // Of the field that has an element's own text.
  std::optional<std::string> null_text;
  bool reads_attributes = true;
  bool keeps_namespaces = true;
  bool trims = true;

  static XmlStyle From(OptionReader& options, const EvalContext& context, bool for_parsing);
};

// Converts elements to one type. Used by one thread at a time.
class XmlConverter {
 public:
  // One value of a field: an element, or else the text of an attribute or of the element itself.
  struct Part {
    pugi::xml_node element;
    std::string_view text;
  };

  // `style` must outlive it.
  XmlConverter(const Type& type, const XmlStyle& style);

  // For a struct: appends one value to the builder of each of its fields, with NULL for each that does not fit.
  // Returns whether all did. `element` may be empty.
  bool AppendFields(pugi::xml_node element, const std::function<ColumnBuilder&(size_t)>& builder);

 private:
  bool AppendAll(std::span<const Part> parts, ColumnBuilder& out);
  bool Append(const Part& part, ColumnBuilder& out);
  bool AppendText(std::string_view text, ColumnBuilder& out) const;
  bool AppendMap(pugi::xml_node element, ColumnBuilder& out);

  Type type_;
  const XmlStyle* style_;
  FieldParser parser_;
  std::vector<XmlConverter> children_;
  std::vector<std::vector<Part>> parts_;  // For each field.
};

// Finds the type that holds some elements.
class XmlShape {
 public:
  // Returns false if the element is nested too deeply.
  bool Observe(pugi::xml_node element, const XmlStyle& style, int depth = 0);
  // A struct, with its fields sorted by name.
  Type RowType(const XmlStyle& style) const;

 private:
  Type ValueType(const XmlStyle& style) const;

  TypeGuess guess_;
  bool repeats_ = false;
  std::map<std::string, XmlShape, std::less<>> children_;
};

}  // namespace hearth
