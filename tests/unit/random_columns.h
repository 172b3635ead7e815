#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "common/column/builder.h"
#include "common/column/reshape.h"

namespace hearth {

// Seeded columns of every storage and layout, with the shapes of data that each fast path looks for.
class RandomColumns {
 public:
  explicit RandomColumns(uint64_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  Type AnyType(int depth = 0) {
    static const Type scalars[] = {TypeId::kBoolean, TypeId::kInt,    TypeId::kLong,   TypeId::kLong,
                                   TypeId::kDouble,  TypeId::kString, TypeId::kString, Type::Decimal(38, 2)};
    if (depth > 1 || Below(5) > 0) return scalars[Below(std::size(scalars))];
    const Schema fields = {{"a", AnyType(depth + 1)}, {"b", AnyType(depth + 1)}};
    return Below(2) ? Type::Array(fields[0].type) : Type::Struct(fields);
  }

  std::vector<Value> Values(const Type& type, size_t rows) {
    const size_t distinct = Pick({1, 3, 200, 100000}), run = Pick({1, 1, 3, 100}), nulls = Pick({0, 0, 0, 10, 90, 100});
    const bool ascending = Below(3) == 0;
    const Int128 step = Pick({1, 1, 7, 1000, 1ULL << 40, 0x9e3779b97f4a7c15}),
                 base = Int128(Pick({0, 0, 100, 1ULL << 33})) - Pick({0, 0, 500});
    std::vector<Value> values;
    for (size_t row = 0, key = 0; row < rows; ++row) {
      if (row % run == 0) key = ascending ? key + Below(2) : Below(distinct);
      values.push_back(Below(100) < nulls ? Value() : ValueFor(type, base + step * key));
    }
    return values;
  }

  // The values as a column that may be a slice, a dictionary or a constant.
  ColumnPtr ColumnOf(const Type& type, std::vector<Value> values) {
    const size_t rows = values.size();
    if (std::count(values.begin(), values.end(), values[0]) == rows && Below(2))
      return MakeConstant(type, values[0], rows);
    if (Below(2)) {
      values.insert(values.begin(), values.back());
      return Slice(ColumnFromValues(type, values), 1, rows);
    }
    std::vector<Value> entries = values;
    std::sort(entries.begin(), entries.end());
    entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
    Array<RowIndex> codes;
    for (const Value& value : values)
      codes.Push(std::lower_bound(entries.begin(), entries.end(), value) - entries.begin());
    return Take(ColumnFromValues(type, entries), codes);
  }

  static std::vector<Value> ValuesOf(const Column& column) {
    std::vector<Value> values;
    for (size_t row = 0; row < column.size; ++row) values.push_back(column.ValueAt(row));
    return values;
  }

 private:
  uint64_t Pick(std::initializer_list<uint64_t> choices) { return choices.begin()[Below(choices.size())]; }

  static Value ValueFor(const Type& type, Int128 number) {
    const auto small = static_cast<uint64_t>(number) % 1009;
    if (type.IsReal()) {
      const double odd[] = {std::nan(""), std::numeric_limits<double>::infinity(), 1 / 3.0, -1e300};
      return Value::Real(small < 4 ? odd[small] : static_cast<int64_t>(number) / 100.0);
    }
    if (type.Is(TypeId::kString)) {
      const std::string words[] = {"", "the quick brown ", std::string("\xff\0", 2), "缓存", "lazy dog"};
      return Value::Text(words[small % 5] + (small % 7 ? std::to_string(static_cast<int64_t>(number)) : "") +
                         words[small % 3]);
    }
    if (type.Is(TypeId::kArray))
      return Value::List(std::vector<Value>(small % 3, small % 5 ? ValueFor(type.element(), number) : Value()));
    if (type.IsNested())
      return Value::List({ValueFor(type.fields()[0].type, number), ValueFor(type.fields()[1].type, small)});
    if (type.Is(TypeId::kBoolean)) return Value::Integer(small % 2);
    return Value::Integer(type.Is(TypeId::kInt)    ? static_cast<int32_t>(number)
                          : type.Is(TypeId::kLong) ? static_cast<int64_t>(number)
                                                   : number);
  }

  std::mt19937_64 random_;
};

}  // namespace hearth
