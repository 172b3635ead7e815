#pragma once

#include "absl/container/flat_hash_map.h"
#include "common/functions/formats/fields.h"
#include "common/functions/text/json_shape.h"

namespace hearth {

JsonDialect JsonDialectFrom(OptionReader& options);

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

  // Appends one value. A part that does not fit is noted in `mismatch`, and makes all up to the nearest field of a
  // struct NULL. Returns false if that is the whole value.
  bool Append(JsonValue value, ColumnBuilder& out, std::optional<Mismatch>& mismatch);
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

}  // namespace hearth
