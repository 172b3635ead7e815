#include "common/functions/text/json_shape.h"

#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

// The digits that Spark allows for when a BIGINT becomes a DECIMAL.
constexpr int kLongPrecision = 20;
constexpr size_t kDoubleDigits = 15;

}  // namespace

void JsonShape::Observe(JsonValue value, const Rules& rules) {
  if (id_ == TypeId::kString || value.kind() == JsonKind::kNull) return;
  if (value.kind() == JsonKind::kArray || value.kind() == JsonKind::kObject) {
    Widen(value.kind() == JsonKind::kArray ? TypeId::kArray : TypeId::kStruct);
    if (id_ == TypeId::kString) return;
    const auto observe = [&](std::string_view name, JsonValue child) {
      auto found = children_.find(name);
      if (found == children_.end()) found = children_.emplace(name, JsonShape()).first;
      found->second.Observe(child, rules);
    };
    value.ForEachElement([&](JsonValue element) { observe("", element); });
    value.ForEachMember(observe);
  } else if (value.kind() == JsonKind::kString) {
    std::string scratch;
    Widen(rules.is_timestamp && rules.is_timestamp(value.Text(scratch)) ? TypeId::kTimestamp : TypeId::kString);
  } else if (rules.primitives_as_strings || value.kind() == JsonKind::kBoolean) {
    Widen(rules.primitives_as_strings ? TypeId::kString : TypeId::kBoolean);
  } else {
    ObserveNumber(value, rules);
  }
}

void JsonShape::ObserveNumber(JsonValue value, const Rules& rules) {
  const bool whole = value.kind() == JsonKind::kInteger;
  has_long_integer_ |= whole && value.raw().size() - value.raw().starts_with('-') > kDoubleDigits;
  if (whole && (value.raw().size() < kLongPrecision - 1 || ParseInteger(value.raw()))) {
    whole_digits_ = std::max(whole_digits_, kLongPrecision);
    return Widen(TypeId::kLong);
  }
  const std::optional<DecimalShape> shape = whole || rules.prefers_decimal ? DecimalShapeOf(value.raw()) : std::nullopt;
  if (!shape || shape->precision > Type::kMaxPrecision) return Widen(whole ? TypeId::kString : TypeId::kDouble);
  whole_digits_ = std::max(whole_digits_, shape->precision - shape->scale);
  scale_ = std::max(scale_, shape->scale);
  Widen(TypeId::kDecimal);
}

void JsonShape::Widen(TypeId id) {
  if (id == id_ || id == TypeId::kVoid) return;
  const auto is_number = [](TypeId one) { return one >= TypeId::kLong && one <= TypeId::kDecimal; };
  if (id_ == TypeId::kVoid) {
    id_ = id;
  } else if (is_number(id) && is_number(id_)) {
    id_ = id == TypeId::kDouble || id_ == TypeId::kDouble ? TypeId::kDouble : TypeId::kDecimal;
  } else {
    id_ = TypeId::kString;
  }
}

void JsonShape::Merge(const JsonShape& other) {
  Widen(other.id_);
  has_long_integer_ |= other.has_long_integer_;
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  scale_ = std::max(scale_, other.scale_);
  for (const auto& [name, child] : other.children_) children_[name].Merge(child);
}

std::optional<Type> JsonShape::type() const {
  if (id_ == TypeId::kDouble && has_long_integer_) return Type(TypeId::kString);
  if (id_ == TypeId::kDecimal) {
    const int precision = whole_digits_ + scale_;
    return precision > Type::kMaxPrecision ? TypeId::kDouble : Type::Decimal(precision, scale_);
  }
  if (id_ != TypeId::kArray && id_ != TypeId::kStruct) return id_ == TypeId::kVoid ? TypeId::kString : id_;
  Schema fields;
  for (const auto& [name, child] : children_) {
    if (std::optional<Type> type = child.type()) fields.push_back({name, *std::move(type)});
  }
  if (id_ == TypeId::kArray && children_.empty()) return Type::Array(TypeId::kString);
  if (fields.empty()) return std::nullopt;
  return id_ == TypeId::kArray ? Type::Array(fields[0].type) : Type::Struct(std::move(fields));
}

}  // namespace hearth
