#include "common/functions/aggregate/tally.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>

#include "common/column/builder.h"
#include "common/column/hash.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/predicates.h"
#include "common/functions/loops.h"
#include "common/functions/text/ascii.h"

namespace hearth {
namespace {

int64_t& KeyOf(int64_t& item) { return item; }
int64_t& KeyOf(Tally::Counted& item) { return item.key; }

// `new_keys`, if given, has the target's key for each of the source's.
template <typename Log>
void MoveItems(Log& source, const Array<RowIndex>& targets, const int64_t* new_keys, Log& target) {
  size_t kept = 0;
  target.groups.Reserve(target.groups.size() + source.groups.size());
  target.items.Reserve(target.groups.size() + source.groups.size());
  for (size_t i = 0; i < source.groups.size(); ++i) {
    auto item = source.items[i];
    if (const RowIndex group = source.groups[i]; targets[group] == kNotFound) {
      source.groups[kept] = group;
      source.items[kept++] = item;
    } else {
      if (new_keys) KeyOf(item) = new_keys[KeyOf(item)];
      target.groups.Push(targets[group]);
      target.items.Push(item);
    }
  }
  source.groups.Resize(kept);
  source.items.Resize(kept);
  if (kept == 0) source = {};
}

// Rows are sorted by a few bytes, as integers, and by the next few only where those tie.
void SortDistinct(const Column& text, std::span<uint64_t> entries, int row_bits, size_t done) {
  constexpr size_t kFewRows = 8, kDeepest = 128;
  const uint64_t row_mask = (uint64_t{1} << row_bits) - 1;
  const auto text_of = [&](uint64_t entry) { return text.FlatTextAt(entry & row_mask); };
  if (entries.size() <= kFewRows || done > kDeepest) return void(std::ranges::sort(entries, {}, text_of));
  for (uint64_t& entry : entries) {
    const std::string_view rest = text_of(entry).substr(std::min(done, text_of(entry).size()));
    const uint64_t word = LoadWord(rest.data()) & (rest.size() < 8 ? (uint64_t{1} << 8 * rest.size()) - 1 : UINT64_MAX);
    entry = (std::byteswap(word) & ~row_mask) | (entry & row_mask);
  }
  hwy::VQSort(entries.data(), entries.size(), hwy::SortAscending());
  for (size_t begin = 0, end; begin < entries.size(); begin = end) {
    for (end = begin + 1; end < entries.size() && (entries[end] ^ entries[begin]) <= row_mask;) ++end;
    if (end - begin > 1) SortDistinct(text, entries.subspan(begin, end - begin), row_bits, done + (64 - row_bits) / 8);
  }
}

Array<RowIndex> OrderOfDistinct(const Column& text) {
  const int row_bits = std::bit_width(text.size);
  Array<uint64_t> entries(text.size);
  std::iota(entries.begin(), entries.end(), 0);
  SortDistinct(text, entries, row_bits, 0);
  Array<RowIndex> order(text.size);
  for (size_t i = 0; i < text.size; ++i) order[i] = entries[i] & ((uint64_t{1} << row_bits) - 1);
  return order;
}

}  // namespace

Tally::Tally(const Type& type)
    : is_real_(type.IsReal()),
      interns_(!is_real_ && (type.storage() != Storage::kInteger || !type.range().FitsIn<int64_t>())) {
  if (interns_ && type.storage() != Storage::kText) interned_.push_back(ColumnFromValues(type, {}));
}

void Tally::Resize(size_t groups) {
  if (groups > group_count_) in_order_.Forget();
  group_count_ = std::max(group_count_, groups);
}

Status Tally::Update(std::span<const ColumnPtr> args, Rows groups) {
  Add(args[0], nullptr, groups);
  return OkStatus();
}

void Tally::Add(ColumnPtr values, ColumnPtr counts, Rows groups) {
  in_order_.Forget();
  Selection kept(groups.size());
  if (const Buffer nulls = CombinedNulls({&values, 1})) kept = Selection::FromMask(nulls, groups.size()).Complement();
  if (counts) {
    const ColumnPtr zero = MakeConstant(TypeId::kLong, Value::Integer(0), groups.size());
    kept.Intersect(Selection::Where(*CompareColumns(Comparison::kGreater, counts, zero)));
  }
  if (kept.count() == 0) return;
  const ColumnPtr keys = KeysOf(kept.Apply(values));
  Array<RowIndex>& logged = counts ? counted_.groups : single_.groups;
  logged.Resize(logged.size() + kept.count());
  std::ranges::transform(kept.rows(), logged.end() - kept.count(), [groups](RowIndex row) { return groups[row]; });
  if (counts) {
    counts = kept.Apply(counts);
    for (size_t i = 0; i < keys->size; ++i) counted_.items.Push({keys->data.data<int64_t>()[i], counts->Int64At(i)});
  } else {
    single_.items.Append(keys->data.data<int64_t>(), keys->size);
  }

  constexpr size_t kFewestToReview = 1 << 17;
  const auto size = [this] { return single_.items.size() + counted_.items.size(); };
  if (size() < std::max({kFewestToReview, 2 * reviewed_size_, 4 * group_count_})) return;
  if (RepeatsMuch()) Condense();
  reviewed_size_ = size();
}

Status Tally::Merge(Accumulator& other, Rows from, Rows to) {
  auto& source = static_cast<Tally&>(other);
  in_order_.Forget();
  source.in_order_.Forget();
  const Array<RowIndex> targets = MergeTargets(source.group_count_, from, to);
  const ColumnPtr keys = interns_ ? Intern(source.Interned()) : nullptr;
  const int64_t* new_keys = keys ? keys->data.data<int64_t>() : nullptr;
  MoveItems(source.single_, targets, new_keys, single_);
  MoveItems(source.counted_, targets, new_keys, counted_);
  return OkStatus();
}

ColumnPtr Tally::KeysOf(const ColumnPtr& values) {
  if (is_real_) {
    // Unlike in a comparison, -0.0 stays itself: its key is the one before that of 0.0.
    return WithWidth(
        MapNumbers<double>(values, [](double x) { return OrderedBits(x) - (std::bit_cast<int64_t>(x) == INT64_MIN); }),
        sizeof(int64_t));
  }
  if (!interns_) return OrderedIntegers(values);
  if (!values->is_dictionary()) return Intern(values);
  if (dictionary_ != values->base) {
    dictionary_ = values->base;
    dictionary_rows_ = 0;
    dictionary_keys_ = nullptr;
  }
  dictionary_rows_ += values->size;
  if (!dictionary_keys_ && dictionary_rows_ > 2 * dictionary_->size) dictionary_keys_ = Intern(dictionary_);
  return dictionary_keys_ ? OrderedIntegers(MakeDictionary(dictionary_keys_, values->codes)) : Intern(values);
}

ColumnPtr Tally::Intern(const ColumnPtr& values) {
  Array<RowIndex> ids(values->size), new_rows;
  const size_t known = table_.size();
  table_.Insert(*OrderedText(values), ids.data());
  for (size_t row = 0; !interned_.empty() && row < ids.size(); ++row) {
    if (ids[row] == known + new_rows.size()) new_rows.Push(row);
  }
  if (!new_rows.empty()) interned_.push_back(Compact(Take(values, new_rows)));
  return OrderedIntegers(MakeIntegers(values->size, sizeof(RowIndex), {0, Int128(table_.size())}, ids.Release()));
}

ColumnPtr Tally::Interned() const { return interned_.empty() ? table_.ToColumn() : Concatenate(interned_); }

// Goes by a sample that is picked by hash, and so has either all or none of the items with one group and key.
bool Tally::RepeatsMuch() const {
  constexpr uint64_t kOneIn = 256, kMuch = 4, kOdd = 0x9e3779b97f4a7c15;
  Array<int64_t> sample;
  const auto offer = [&](RowIndex group, int64_t key) {
    const uint64_t hash = HashWord(key + group * kOdd);
    if (hash % kOneIn == 0) sample.Push(static_cast<int64_t>(hash));
  };
  for (size_t i = 0; i < single_.items.size(); ++i) offer(single_.groups[i], single_.items[i]);
  for (size_t i = 0; i < counted_.items.size(); ++i) offer(counted_.groups[i], counted_.items[i].key);
  SortKeys(sample);
  const size_t distinct = std::unique(sample.begin(), sample.end()) - sample.begin();
  return distinct * kOneIn * kMuch < single_.items.size() + counted_.items.size();
}

void Tally::Condense() {
  const Groups groups = SortByGroup(nullptr);
  single_.groups.Clear();
  single_.items.Clear();
  counted_ = {};
  Array<int64_t> scratch;
  Array<Counted> distinct;
  for (size_t group = 0; group < group_count_; ++group) {
    groups.Distinct(group, scratch, distinct);
    counted_.items.Append(distinct.data(), distinct.size());
    counted_.groups.Resize(counted_.items.size(), group);
  }
}

Tally::Groups Tally::SortByGroup(const int64_t* new_keys) const {
  const auto renamed = [new_keys](auto item) {
    if (new_keys) KeyOf(item) = new_keys[KeyOf(item)];
    return item;
  };
  return {{single_.groups, group_count_, [&, items = single_.items.data()](size_t i) { return renamed(items[i]); }},
          {counted_.groups, group_count_, [&](size_t i) { return renamed(counted_.items[i]); }}};
}

const Tally::Groups& Tally::InOrder() const {
  return in_order_.Get([this] {
    if (!interns_) return SortByGroup(nullptr);
    const ColumnPtr text = table_.ToColumn();
    const Array<RowIndex> order = OrderOfDistinct(*text);
    Array<int64_t> ranks(order.size());
    for (size_t i = 0; i < order.size(); ++i) ranks[order[i]] = static_cast<int64_t>(i);
    Groups groups = SortByGroup(ranks.data());
    groups.values = Flatten(Take(interned_.empty() ? text : Interned(), order));
    return groups;
  });
}

ColumnPtr Tally::ValuesOf(Array<int64_t> keys, Buffer nulls) const {
  const size_t size = keys.size();
  if (is_real_) {
    Array<double> reals(size);
    std::ranges::transform(keys, reals.begin(), RealFromOrderedBits);
    return MakeReals(size, reals.Release(), std::move(nulls));
  }
  ColumnPtr integers = MakeNarrowIntegers(size, sizeof(int64_t), keys.Release(), std::move(nulls));
  return interns_ ? MakeDictionary(InOrder().values, integers) : integers;
}

void Tally::SortKeys(std::span<int64_t> keys) {
  constexpr size_t kFewKeys = 4;
  keys.size() <= kFewKeys ? std::sort(keys.begin(), keys.end())
                          : hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
}

void Tally::Groups::Distinct(size_t group, Array<int64_t>& scratch, Array<Counted>& out) const {
  const auto offer = [&out](Counted item) {
    if (out.empty() || out.end()[-1].key != item.key) return out.Push(item);
    int64_t& count = out.end()[-1].count;
    if (__builtin_add_overflow(count, item.count, &count)) count = INT64_MAX;
  };
  scratch.Clear();
  scratch.Append(single.Of(group).data(), single.Of(group).size());
  SortKeys(scratch);
  out.Clear();
  const int64_t* next = scratch.begin();
  if (!counted.Of(group).empty()) {
    std::span<const Counted> others = counted.Of(group);
    Array<Counted> sorted;
    if (!std::ranges::is_sorted(others, {}, &Counted::key)) {
      sorted.Append(others.data(), others.size());
      std::ranges::stable_sort(sorted, {}, &Counted::key);
      others = sorted;
    }
    for (const Counted& other : others) {
      for (; next != scratch.end() && *next < other.key; ++next) offer({*next, 1});
      offer(other);
    }
  }
  for (; next != scratch.end(); ++next) offer({*next, 1});
}

}  // namespace hearth
