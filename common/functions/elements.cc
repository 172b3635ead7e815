#include <numeric>

#include "common/functions/elements.h"

#include "common/column/hash_index.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/expr/predicates.h"

namespace hearth {

Array<int64_t> FindInEach(const DenseLists& lists, const ColumnPtr& values, const ColumnPtr& wanted) {
  Array<int64_t> found(lists.rows, kNoRow);
  if (values->size == 0) return found;
  const Array<RowIndex> owners = lists.Owners();
  const Selection equal = Selection::Where(*CompareColumns(Comparison::kEqual, values, Take(wanted, owners)));
  const Rows matches = equal.rows();
  for (size_t i = matches.size(); i-- > 0;) found[owners[matches[i]]] = matches[i];
  return found;
}

ColumnPtr KeepElements(const DenseLists& lists, const Selection& kept) {
  Array<RowIndex> before(kept.total() + 1);
  before[0] = 0;
  std::inclusive_scan(kept.mask().data(), kept.mask().data() + kept.total(), before.data() + 1, std::plus(),
                      RowIndex{0});
  Array<Offset> offsets(lists.rows + 1);
  for (size_t row = 0; row <= lists.rows; ++row) offsets[row] = before[lists.begin(row)];
  return MakeList(lists.rows, offsets.Release(), kept.Apply(lists.elements), lists.nulls);
}

Array<int64_t> IdentitiesOf(const ColumnPtr& values) {
  // No double has this for its OrderedBits.
  constexpr int64_t kNull = INT64_MIN;
  Array<int64_t> identities;
  if (values->size == 0) return identities;
  ColumnPtr words;
  if (HasOrderedIntegers(*values) && (values->storage == Storage::kReal || values->range.min > kNull)) {
    words = OrderedIntegers(values);
  } else {
    const bool by_entry = values->is_dictionary() && values->base->size < values->size;
    const ColumnPtr text = OrderedText(by_entry ? values->base : values);
    Array<RowIndex> ids(text->size);
    StringTable().Insert(*text, ids.data());
    words = MakeIntegers(text->size, sizeof(RowIndex), {0, Int128(text->size)}, ids.Release());
    words = OrderedIntegers(by_entry ? MakeDictionary(words, values->codes) : words);
  }
  identities.Append(words->data.data<int64_t>(), words->size);
  const Buffer nulls = NullsOf(values);
  for (size_t row = 0; nulls && row < values->size; ++row)
    identities[row] = nulls.data()[row] ? kNull : identities[row];
  return identities;
}

}  // namespace hearth
