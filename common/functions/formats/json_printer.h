#pragma once

#include "common/functions/formats/fields.h"

namespace hearth {

struct JsonStyle {
  FieldSpelling spelling;
  bool skips_null_fields = true;
  bool pretty = false;  // A line for each member of an object.

  static JsonStyle From(OptionReader& options, const EvalContext& context);
};

// Writes values of one type as JSON. Immutable, so threads may share it.
class JsonPrinter {
 public:
  JsonPrinter(const Type& type, JsonStyle style);

  void Append(const Column& column, size_t row, std::string& out) const { AppendValue(root_, column, row, 0, out); }
  // For a struct whose fields are the columns of a batch.
  void AppendObject(const Columns& fields, size_t row, std::string& out) const {
    AppendStruct(root_, fields, row, 0, out);
  }

 private:
  struct Node {
    Type type;
    std::string name;  // In quotes.
    std::vector<Node> children;
  };

  static Node MakeNode(const Field& field);
  void AppendValue(const Node& node, const Column& column, size_t row, int depth, std::string& out) const;
  void AppendScalar(const Type& type, const Column& column, size_t row, std::string& out) const;
  void AppendStruct(const Node& node, const Columns& fields, size_t row, int depth, std::string& out) const;
  void AppendMap(const Node& node, const Column& maps, size_t row, int depth, std::string& out) const;
  void AppendArray(const Node& node, const Column& arrays, size_t row, int depth, std::string& out) const;
  void BeginMember(std::string_view name, bool is_first, int depth, std::string& out) const;
  void EndObject(bool is_empty, int depth, std::string& out) const;

  Node root_;
  JsonStyle style_;
};

}  // namespace hearth
