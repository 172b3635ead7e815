#include "worker/exec/order.h"

#include <algorithm>
#include <bit>

#include "common/column/compare.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

// Eight bytes after `prefix`. Text that starts otherwise comes before or after all text that does.
int64_t TextDigit(std::string_view text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return text < prefix ? INT64_MIN : INT64_MAX;
  const size_t left = text.size() - prefix.size();
  uint64_t word;
  std::memcpy(&word, text.data() + prefix.size(), sizeof(word));
  if (left < sizeof(word)) word &= (uint64_t{1} << 8 * left) - 1;
  return static_cast<int64_t>(std::byteswap(word)) ^ INT64_MIN;
}

// Where two rows' digits differ, they are in the order of the rows. `prefix` is for text.
Array<int64_t> DigitsOf(const SortKey& key, const ColumnPtr& given, std::string_view prefix) {
  const ColumnPtr column = HasOrderedIntegers(*given) ? OrderedIntegers(given) : Flatten(given);
  const size_t rows = column->size;
  const int64_t flip = key.descending ? -1 : 0;
  Array<int64_t> digits(rows);
  int64_t* out = digits.data();
  if (column->storage == Storage::kText) {
    for (size_t row = 0; row < rows; ++row) out[row] = TextDigit(column->FlatTextAt(row), prefix) ^ flip;
  } else if (column->storage != Storage::kInteger) {
    std::fill_n(out, rows, 0);
  } else if (column->width == sizeof(int64_t)) {
    std::transform(column->data.data<int64_t>(), column->data.data<int64_t>() + rows, out,
                   [flip](int64_t value) { return value ^ flip; });
  } else {
    for (size_t row = 0; row < rows; ++row)
      out[row] = static_cast<int64_t>(std::clamp<Int128>(column->IntegerAt(row), INT64_MIN, INT64_MAX)) ^ flip;
  }
  if (const uint8_t* nulls = column->nulls.data()) {
    const int64_t null_digit = key.nulls_first ? INT64_MIN : INT64_MAX;
    for (size_t row = 0; row < rows; ++row) out[row] = nulls[row] ? null_digit : out[row];
  }
  return digits;
}

std::string_view SharedPrefix(const Column& column) {
  std::optional<std::string_view> shared;
  for (size_t row = 0; column.storage == Storage::kText && row < column.size; ++row) {
    if (column.IsNull(row)) continue;
    const std::string_view text = column.TextAt(row), known = shared.value_or(text);
    shared = std::string_view(text.begin(), std::ranges::mismatch(text, known).in1);
  }
  return shared.value_or("");
}

}  // namespace

int CompareByKeys(std::span<const SortKey> keys, std::span<const ColumnPtr> a, size_t a_row,
                  std::span<const ColumnPtr> b, size_t b_row) {
  for (size_t i = 0; i < keys.size(); ++i) {
    const int order = CompareRows(*a[i], a_row, *b[i], b_row);
    if (order == 0) continue;
    const bool reversed = a[i]->IsNull(a_row) || b[i]->IsNull(b_row) ? !keys[i].nulls_first : keys[i].descending;
    return (order < 0) != reversed ? -1 : 1;
  }
  return 0;
}

Array<RowIndex> BoundsUpToEachRow(std::span<const SortKey> keys, const Batch& bounds,
                                  std::span<const ColumnPtr> columns, size_t rows) {
  Array<RowIndex> counts(rows, 0);
  if (bounds.rows == 0) return counts;
  const std::string_view prefix = SharedPrefix(*bounds.columns[0]);
  const Array<int64_t> own = DigitsOf(keys[0], columns[0], prefix);
  Array<int64_t> limits = DigitsOf(keys[0], bounds.columns[0], prefix);
  limits.Resize(std::bit_ceil(bounds.rows + 1), INT64_MAX);
  // All rows take each step of their binary searches together, so that none waits for the one before.
  RowIndex* out = counts.data();
  const int64_t *digits = own.data(), *table = limits.data();
  for (RowIndex step = limits.size() / 2; step > 0; step /= 2) {
    for (size_t row = 0; row < rows; ++row) out[row] += step & -RowIndex{table[out[row] + step - 1] < digits[row]};
  }
  // Digits settle most rows.
  for (size_t row = 0; row < rows; ++row) {
    if (table[out[row]] != digits[row]) continue;
    const auto is_not_after = [&](const int64_t& limit) {
      return limit == digits[row] && CompareByKeys(keys, bounds.columns, &limit - table, columns, row) <= 0;
    };
    out[row] = std::partition_point(table + out[row], table + bounds.rows, is_not_after) - table;
  }
  return counts;
}

}  // namespace hearth
