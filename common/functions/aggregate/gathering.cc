#include "common/functions/aggregate/gathering.h"

#include <algorithm>

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/functions/aggregate/tally.h"
#include "common/functions/lists.h"
#include "common/functions/murmur3.h"

namespace hearth {
namespace {

class AllValues final : public Accumulator {
 public:
  explicit AllValues(const Expr& call) : chunks_{ColumnFromValues(call.args[0]->type, {})} {
    if (call.name == "listagg") separator_ = call.args.size() == 2 ? call.args[1]->value.text() : "";
  }

  void Resize(size_t groups) override {
    if (groups > group_count_) gathered_.Forget();
    group_count_ = std::max(group_count_, groups);
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    const Buffer nulls = CombinedNulls(args.first(1));
    Add(args[0], nulls ? Selection::FromMask(nulls, groups.size()).Complement() : Selection(groups.size()), groups);
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    const auto& source = static_cast<AllValues&>(other);
    const Array<RowIndex> targets = MergeTargets(source.group_count_, from, to);
    for (const RowIndex* next = source.groups_.data(); const ColumnPtr& chunk : source.chunks_) {
      Array<RowIndex> groups(chunk->size);
      Array<uint8_t> moved(chunk->size);
      for (size_t i = 0; i < chunk->size; ++i) moved[i] = (groups[i] = targets[*next++]) != kNotFound;
      Add(chunk, Selection::FromMask(moved.Release(), chunk->size), groups);
    }
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    const auto& [all, rows] = gathered_.Get(
        [this] { return Gathered{Concatenate(chunks_), {groups_, group_count_, [](size_t row) { return row; }}}; });
    Array<Offset> offsets(count + 1);
    for (size_t i = 0; i <= count; ++i) offsets[i] = rows.starts[begin + i] - rows.starts[begin];
    const ColumnPtr values = Take(all, rows.Of(begin, count));
    return separator_ ? Join(*Flatten(values), offsets) : MakeList(count, offsets.Release(), Compact(values));
  }

 private:
  struct Gathered {
    ColumnPtr values;
    ByGroup<RowIndex> rows;
  };

  void Add(const ColumnPtr& values, const Selection& kept, Rows groups) {
    if (kept.count() == 0) return;
    gathered_.Forget();
    chunks_.push_back(Compact(kept.Apply(values)));
    groups_.Resize(groups_.size() + kept.count());
    std::ranges::transform(kept.rows(), groups_.end() - kept.count(), [groups](RowIndex row) { return groups[row]; });
  }

  ColumnPtr Join(const Column& parts, std::span<const Offset> bounds) const {
    const size_t count = bounds.size() - 1;
    Array<Offset> offsets(1, 0);
    Array<uint8_t> nulls(count);
    Array<char> text;
    text.Reserve(FlatBytes(parts));
    for (size_t group = 0; group < count; ++group) {
      for (size_t i = bounds[group]; i < bounds[group + 1]; ++i) {
        if (i > bounds[group]) text.Append(separator_->data(), separator_->size());
        text.Append(parts.FlatTextAt(i).data(), parts.FlatTextAt(i).size());
      }
      offsets.Push(text.size());
      nulls[group] = bounds[group] == bounds[group + 1];
    }
    return MakeText(count, offsets.Release(), text.Release(), nulls.Release());
  }

  std::optional<std::string> separator_;  // Unset for a list.
  size_t group_count_ = 0;
  Columns chunks_;
  Array<RowIndex> groups_;  // Of each of their rows.
  MadeOnce<Gathered> gathered_;
};

class DistinctValues final : public Tally {
 public:
  explicit DistinctValues(const Type& type) : Tally(type), has_two_zeros_(type.IsReal()) {}

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    const Groups& groups = InOrder();
    Array<int64_t> keys, scratch;
    Array<Counted> distinct;
    Array<Offset> offsets(1, 0);
    for (size_t group = begin; group < begin + count; ++group) {
      groups.Distinct(group, scratch, distinct);
      for (const Counted& item : distinct) {
        const bool follows_other_zero =
            has_two_zeros_ && item.key == 0 && &item != distinct.begin() && (&item)[-1].key == -1;
        if (follows_other_zero) keys.Resize(keys.size() - 1);
        keys.Push(item.key);
      }
      offsets.Push(keys.size());
    }
    return MakeList(count, offsets.Release(), Compact(ValuesOf(std::move(keys))));
  }

 private:
  const bool has_two_zeros_;
};

// As Spark's objects give it. Zero, so that the lowest value wins, for decimals and nested types.
uint32_t JavaHashCode(const Column& values, size_t row, const Type& type) {
  if (type.storage() == Storage::kText) return static_cast<uint32_t>(Murmur3(values.TextAt(row), 42));
  if (type.Is(TypeId::kFloat)) return std::bit_cast<uint32_t>(static_cast<float>(values.RealAt(row)));
  if (type.IsNested() || type.Is(TypeId::kDecimal) || type.Is(TypeId::kCalendarInterval)) return 0;
  if (type.Is(TypeId::kBoolean)) return values.IntegerAt(row) != 0 ? 1231 : 1237;
  const auto bits =
      type.IsReal() ? std::bit_cast<uint64_t>(values.RealAt(row)) : static_cast<uint64_t>(values.IntegerAt(row));
  return static_cast<uint32_t>(type.IsReal() || type.range().Width() == 8 ? bits ^ bits >> 32 : bits);
}

class Mode final : public Tally {
 public:
  explicit Mode(const Expr& call)
      : Tally(call.type),
        type_(call.type),
        by_order_(call.args.size() > 1 && call.args[1]->value.integer() != 0),
        descending_(call.args.size() > 2 && call.args[2]->value.integer() != 0) {}

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    const Groups& groups = InOrder();
    Array<int64_t> keys, scratch;
    Array<Counted> distinct;
    Array<Tie> ties;
    for (size_t group = begin; group < begin + count; ++group) {
      groups.Distinct(group, scratch, distinct);
      int64_t most = 0;
      for (const Counted& item : distinct) most = std::max(most, item.count);
      const size_t first = keys.size();
      for (const Counted& item : distinct) {
        if (item.count == most) keys.Push(item.key);
      }
      ties.Push({first, keys.size(), distinct.size()});
    }
    const ColumnPtr values = ValuesOf(std::move(keys));
    Array<int64_t> winners;
    for (const Tie& tie : ties) winners.Push(tie.begin == tie.end ? kNoRow : static_cast<int64_t>(Break(tie, *values)));
    return TakeOrNull(values, winners);
  }

 private:
  // The rows, in ascending order, that hold one group's commonest values.
  struct Tie {
    size_t begin;
    size_t end;
    size_t distinct_values;
  };

  // Unless an order is asked for, Spark takes the first in its hash table, which grows when it is 70% full.
  size_t Break(const Tie& tie, const Column& values) const {
    if (by_order_ || tie.begin + 1 == tie.end) return descending_ ? tie.end - 1 : tie.begin;
    size_t slots = 64;
    while (tie.distinct_values * 10 > slots * 7) slots *= 2;
    std::pair<size_t, size_t> first{slots, tie.begin};
    for (size_t row = tie.begin; row < tie.end; ++row) {
      first = std::min(first, {MurmurFinish(MurmurMix(0, JavaHashCode(values, row, type_)), 4) % slots, row});
    }
    return first.second;
  }

  const Type type_;
  const bool by_order_;
  const bool descending_;
};

}  // namespace

StatusOr<std::unique_ptr<Accumulator>> GatherAll(const Expr& call, const EvalContext&) {
  return std::make_unique<AllValues>(call);
}

StatusOr<std::unique_ptr<Accumulator>> GatherDistinct(const Expr& call, const EvalContext&) {
  if (call.name == "mode") return std::make_unique<Mode>(call);
  return std::make_unique<DistinctValues>(call.args[0]->type);
}

}  // namespace hearth
