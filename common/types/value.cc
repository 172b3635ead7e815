#include "common/types/value.h"

#include <algorithm>

namespace hearth {

// Out of line, as every file would otherwise compile these again.
Value::Value() = default;
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::Integer(Int128 value) {
  Value result;
  result.kind_ = Kind::kInteger;
  result.integer_ = value;
  return result;
}

Value Value::Real(double value) {
  Value result;
  result.kind_ = Kind::kReal;
  result.real_ = value;
  return result;
}

Value Value::Text(std::string_view value) {
  Value result;
  result.kind_ = Kind::kText;
  result.text_ = value;
  return result;
}

Value Value::List(std::vector<Value> items) {
  Value result;
  result.kind_ = Kind::kList;
  result.items_ = std::move(items);
  return result;
}

int Value::Compare(const Value& other) const {
  if (kind_ != other.kind_) return kind_ < other.kind_ ? -1 : 1;
  switch (kind_) {
    case Kind::kNull:
      return 0;
    case Kind::kInteger:
      return (integer_ > other.integer_) - (integer_ < other.integer_);
    case Kind::kReal:
      return CompareReals(real_, other.real_);
    case Kind::kText:
      return text_.compare(other.text_);
    case Kind::kList:
      break;
  }
  for (size_t i = 0; i < std::min(items_.size(), other.items_.size()); ++i) {
    if (const int order = items_[i].Compare(other.items_[i])) return order;
  }
  return (items_.size() > other.items_.size()) - (items_.size() < other.items_.size());
}

}  // namespace hearth
