#include "common/functions/lists.h"

#include <algorithm>
#include <new>
#include <numeric>

#include "common/column/reshape.h"

namespace hearth {
namespace {

bool LiesDensely(const Column& flat) {
  const Offset* ends = flat.offsets.data<Offset>();
  Offset hidden = 0;
  for (size_t row = 0; flat.nulls && row < flat.size; ++row)
    hidden |= (ends[row + 1] - ends[row]) * flat.nulls.data()[row];
  return hidden == 0 && ends[0] == 0 && ends[flat.size] == flat.children[0]->size && ends[flat.size] <= UINT32_MAX;
}

}  // namespace

Array<RowIndex> DenseLists::Owners() const {
  // Counting the rows that end before each element takes no branch for each list.
  Array<RowIndex> owners(begin(rows) + 1, 0);
  for (size_t row = 0; row < rows; ++row) ++owners[end(row)];
  std::partial_sum(owners.begin(), owners.end(), owners.begin());
  owners.Resize(begin(rows));
  return owners;
}

DenseLists Densify(const ColumnPtr& lists) {
  const Column& flat = lists->flat();
  if (lists->is_flat() && LiesDensely(flat)) return {lists->size, flat.offsets, flat.nulls, flat.children[0]};
  Array<Offset> offsets(1, 0);
  Array<RowIndex> picked;
  bool in_place = true;
  for (size_t row = 0; row < lists->size; ++row) {
    if (!lists->IsNull(row)) {
      const Offset* bounds = flat.offsets.data<Offset>() + lists->FlatRow(row);
      if (picked.size() + bounds[1] - bounds[0] > UINT32_MAX) throw std::bad_alloc();
      in_place &= bounds[0] == picked.size();
      for (Offset i = bounds[0]; i < bounds[1]; ++i) picked.Push(i);
    }
    offsets.Push(picked.size());
  }
  const ColumnPtr& all = flat.children[0];
  return {lists->size, offsets.Release(), NullsOf(lists),
          in_place && picked.size() == all->size ? all : Take(all, picked)};
}

ColumnPtr TakeOrNull(const ColumnPtr& column, std::span<const int64_t> rows) {
  Array<RowIndex> present(rows.size());
  Array<uint8_t> nulls(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    nulls[i] = rows[i] == kNoRow;
    present[i] = nulls[i] ? 0 : rows[i];
  }
  return AddNulls(Take(column->size > 0 ? column : BlankRowLike(*column), present), nulls.Release());
}

Buffer NullsOf(const ColumnPtr& column) { return CombinedNulls({&column, 1}); }

ColumnPtr FieldOf(const ColumnPtr& structs, size_t ordinal) {
  const ColumnPtr& field = structs->flat().children[ordinal];
  if (structs->is_constant()) return RepeatRow(AddNulls(field, structs->base->nulls), 0, structs->size);
  return AddNulls(structs->is_flat() ? field : MakeDictionary(field, structs->codes), structs->nulls);
}

}  // namespace hearth
