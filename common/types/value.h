#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/int128.h"

namespace hearth {

// One value in its Storage, for literals, statistics and cold paths. Its SQL type is kept by whoever holds it.
class Value {
 public:
  // NULL.
  Value();
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  static Value Integer(Int128 value);
  static Value Real(double value);
  static Value Text(std::string_view value);
  // An array's elements, a struct's fields, or a map's entries, each a list of key and value.
  static Value List(std::vector<Value> items);

  enum class Kind : uint8_t { kNull, kInteger, kReal, kText, kList };
  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  Int128 integer() const { return integer_; }
  int64_t int64() const { return static_cast<int64_t>(integer_); }
  double real() const { return real_; }
  const std::string& text() const { return text_; }
  const std::vector<Value>& items() const { return items_; }

  // Negative, zero or positive in Spark's order: NULL first, NaN last and equal to itself, -0.0 equal to 0.0.
  int Compare(const Value& other) const;
  bool operator==(const Value& other) const { return Compare(other) == 0; }
  bool operator<(const Value& other) const { return Compare(other) < 0; }

 private:
  Int128 integer_ = 0;
  double real_ = 0;
  Kind kind_ = Kind::kNull;
  std::string text_;
  std::vector<Value> items_;
};

// Spark's order of doubles, as in Value::Compare.
inline int CompareReals(double a, double b) {
  if (a < b) return -1;
  if (a > b) return 1;
  return static_cast<int>(a != a) - static_cast<int>(b != b);
}

}  // namespace hearth
