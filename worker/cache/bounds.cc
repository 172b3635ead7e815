#include "worker/cache/bounds.h"

#include <algorithm>

#include "common/column/hash.h"
#include "common/column/reshape.h"
#include "common/expr/predicates.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

using Fields = std::span<const ColumnBounds>;

// Larger text never has a smaller prefix. `padded` says that eight bytes may be read.
uint64_t PrefixOf(std::string_view text, bool padded) {
  uint64_t word = 0;
  if (padded) {
    std::memcpy(&word, text.data(), sizeof(word));
    if (text.size() < sizeof(word)) word &= (uint64_t{1} << 8 * text.size()) - 1;
  } else {
    text.copy(reinterpret_cast<char*>(&word), sizeof(word));
  }
  return std::byteswap(word);
}

Int128 PositionOf(const Value& value) {
  if (value.kind() == Value::Kind::kText) return PrefixOf(value.text(), /*padded=*/false);
  return value.kind() == Value::Kind::kReal ? OrderedBits(value.real()) : value.integer();
}

template <typename T, typename Position>
Range RangeOver(const Column& column, const Position& position) {
  T low = std::numeric_limits<T>::max(), high = std::numeric_limits<T>::min();
  const uint8_t* nulls = column.nulls.data();
  for (size_t i = 0; i < column.size; ++i) {
    if (nulls && nulls[i]) continue;
    low = std::min<T>(low, position(i));
    high = std::max<T>(high, position(i));
  }
  return {low, high};
}

Range TextRange(const Column& column) {
  if (column.is_dictionary() && column.base->size < column.size) {
    const Range used = Simd().min_max(column.codes->data.data(), column.codes->width, column.size);
    return TextRange(*Slice(column.base, used.min, used.Span() + 1));
  }
  return RangeOver<uint64_t>(column, [&](size_t i) { return PrefixOf(column.TextAt(i), /*padded=*/true); });
}

BoundsTest TestComparison(Comparison comparison, int field, const Value& literal) {
  using enum Comparison;
  if (literal.is_null() || literal.kind() == Value::Kind::kList || comparison == kNotEqual) return nullptr;
  // Text that has the literal's prefix may lie on either side of it.
  const bool strict = (comparison == kLess || comparison == kGreater) && literal.kind() != Value::Kind::kText;
  const Int128 position = PositionOf(literal);
  const Range wanted{comparison == kLess || comparison == kLessOrEqual ? kMinInt128 : position + strict,
                     comparison == kGreater || comparison == kGreaterOrEqual ? kMaxInt128 : position - strict};
  return [=](Fields fields) { return fields[field].has_values && fields[field].range.Overlaps(wanted); };
}

BoundsTest TestInList(int field, std::span<const ExprPtr> list) {
  std::vector<Int128> positions;
  for (const ExprPtr& item : list) {
    if (!item->is_literal() || item->type.IsNested()) return nullptr;
    if (!item->value.is_null()) positions.push_back(PositionOf(item->value));
  }
  std::ranges::sort(positions);
  return [field, positions = std::move(positions)](Fields fields) {
    const auto next = std::ranges::lower_bound(positions, fields[field].range.min);
    return fields[field].has_values && next != positions.end() && *next <= fields[field].range.max;
  };
}

}  // namespace

ColumnBounds BoundsOf(const ColumnPtr& column) {
  const Buffer nulls = CombinedNulls({&column, 1});
  const size_t null_count = nulls ? Simd().count_mask(nulls.data(), column->size) : 0;
  ColumnBounds bounds{.has_nulls = null_count > 0, .has_values = null_count < column->size};
  if (!bounds.has_values) return bounds;
  const Column& values = column->is_constant() ? *column->base : *column;
  if (values.storage == Storage::kInteger) {
    bounds.range = bounds.has_nulls ? MakeNarrowIntegers(values.size, values.width, values.data, nulls)->range
                                    : Simd().min_max(values.data.data(), values.width, values.size);
  } else if (values.storage == Storage::kReal) {
    bounds.range = RangeOver<int64_t>(values, [&](size_t i) { return OrderedBits(values.data.data<double>()[i]); });
  } else if (values.storage == Storage::kText) {
    bounds.range = TextRange(values);
  }
  return bounds;
}

BoundsTest MakeBoundsTest(const Expr& condition, const std::function<int(ColumnId)>& field_of) {
  if (condition.kind != ExprKind::kCall || condition.args.empty()) return nullptr;
  const Exprs& args = condition.args;
  if (const bool is_and = condition.name == "and"; is_and || condition.name == "or") {
    std::vector<BoundsTest> tests;
    for (const ExprPtr& term : args) {
      if (BoundsTest test = MakeBoundsTest(*term, field_of)) tests.push_back(std::move(test));
    }
    if (tests.empty() || (!is_and && tests.size() < args.size())) return nullptr;
    return [is_and, tests = std::move(tests)](Fields fields) {
      const auto passes = [&](const BoundsTest& test) { return test(fields); };
      return is_and ? std::ranges::all_of(tests, passes) : std::ranges::any_of(tests, passes);
    };
  }
  const std::optional<Comparison> comparison = ComparisonNamed(condition.name);
  if (comparison && args[0]->is_literal() && args[1]->is_column()) {
    return TestComparison(Mirror(*comparison), field_of(args[1]->column), args[0]->value);
  }
  if (!args[0]->is_column()) return nullptr;
  const int field = field_of(args[0]->column);
  if (comparison && args[1]->is_literal()) return TestComparison(*comparison, field, args[1]->value);
  if (condition.name == "in") return TestInList(field, std::span(args).subspan(1));
  if (condition.name == "isnull") return [field](Fields fields) { return fields[field].has_nulls; };
  if (condition.name == "isnotnull") return [field](Fields fields) { return fields[field].has_values; };
  return nullptr;
}

}  // namespace hearth
