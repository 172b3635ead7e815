#pragma once

#include "absl/container/flat_hash_map.h"
#include "common/functions/text/json_shape.h"
#include "common/sources/text/fields.h"

namespace hearth {

// Between JSON values and SQL values.

// Converts JSON values to one type. Used by one thread at a time.
class JsonConverter {
 public:
  // What did not fit first.
  struct Mismatch {
    std::string_view text;
    const Field* field;
  };

  // `spelling` must outlive it.
  JsonConverter(Field field, const FieldSpelling& spelling);

  // Appends one value, with NULL for each part that does not fit, which it then notes in `mismatch`.
  void Append(JsonValue value, ColumnBuilder& out, std::optional<Mismatch>& mismatch);
  // For a struct: appends one value to the builder of each of its fields. `object` may be absent.
  void AppendFields(std::optional<JsonValue> object, const std::function<ColumnBuilder&(size_t)>& builder,
                    std::optional<Mismatch>& mismatch);

 private:
  bool AppendScalar(JsonValue value, ColumnBuilder& out);
  bool AppendNested(JsonValue value, ColumnBuilder& out, std::optional<Mismatch>& mismatch);

  Field field_;
  FieldParser parser_;
  std::vector<JsonConverter> children_;
  absl::flat_hash_map<std::string, size_t> positions_;
  std::vector<std::optional<JsonValue>> members_;
  std::string scratch_;
};

void AppendJson(const Column& column, size_t row, const Type& type, const FieldSpelling& spelling, bool skip_nulls,
                std::string& out);
// `fields` are the columns of a batch, or the children of a flat struct.
void AppendJsonObject(const Columns& fields, size_t row, const Schema& schema, const FieldSpelling& spelling,
                      bool skip_nulls, std::string& out);

}  // namespace hearth
