#pragma once

#include "common/functions/formats/xml_values.h"

namespace hearth {

// Writes rows as indented XML elements. Immutable, so threads may share it.
class XmlPrinter {
 public:
  XmlPrinter(Schema schema, XmlStyle style, const OptionReader& options);

  // Fails on a name that XML does not allow, and on a character that it cannot hold.
  Status Append(const Columns& fields, size_t row, std::string& out) const;

 private:
  struct Member {
    std::string name;
    const Column& column;
    size_t row;
    const Type& type;
  };
  using Members = std::vector<Member>;

  static Members FieldsOf(const Columns& fields, size_t row, const Schema& schema);
  Members MembersOf(const Member& nested) const;
  Status AppendMember(const Member& member, int depth, std::string& out) const;
  Status AppendElement(std::string_view name, const Members& members, int depth, std::string& out) const;
  Status AppendText(const Member& member, bool in_quotes, std::string& out) const;
  bool IsLeftOut(const Member& member) const { return member.column.IsNull(member.row) && !style_.null_text; }

  Schema schema_;
  XmlStyle style_;
  std::string row_name_;
  std::string item_name_;  // Of the elements of an array within an array.
  std::string indent_;
};

Status CheckXmlName(std::string_view name);

}  // namespace hearth
