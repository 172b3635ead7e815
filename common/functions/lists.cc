#include "common/functions/lists.h"

#include <algorithm>
#include <new>

#include "common/column/reshape.h"

namespace hearth {

Array<RowIndex> DenseLists::Owners() const {
  Array<RowIndex> owners(begin(rows));
  for (size_t row = 0; row < rows; ++row) std::fill(owners.data() + begin(row), owners.data() + end(row), row);
  return owners;
}

DenseLists Densify(const ColumnPtr& lists) {
  const Column& flat = lists->flat();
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
