#pragma once

#include <functional>
#include <map>
#include <optional>

#include "common/functions/text/json_document.h"
#include "common/types/type.h"

namespace hearth {

// Finds the type that holds some JSON values.
class JsonShape {
 public:
  struct Rules {
    bool primitives_as_strings = false;
    bool prefers_decimal = false;
    std::function<bool(std::string_view)> is_timestamp;  // Unset if strings stay strings.
  };

  void Observe(JsonValue value, const Rules& rules);
  void Merge(const JsonShape& other);
  // Struct fields are sorted by name. Nothing for a struct with no fields, which Spark leaves out.
  std::optional<Type> type() const;

 private:
  void Widen(TypeId id);
  void ObserveNumber(JsonValue value, const Rules& rules);

  TypeId id_ = TypeId::kVoid;
  int whole_digits_ = 0;
  int scale_ = 0;
  bool has_long_integer_ = false;                           // One that a DOUBLE may not hold.
  std::map<std::string, JsonShape, std::less<>> children_;  // An array has one, with an empty name.
};

}  // namespace hearth
