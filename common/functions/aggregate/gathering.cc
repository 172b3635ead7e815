#include "common/functions/aggregate/gathering.h"

#include <algorithm>

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/functions/aggregate/tally.h"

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
  explicit DistinctValues(const Expr& call)
      : Tally(call.args[0]->type),
        is_mode_(call.name == "mode"),
        highest_wins_(call.args.size() == 3 && call.args[2]->value.integer() != 0) {}

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    const Groups& groups = InOrder();
    Array<int64_t> keys, scratch;
    Array<Counted> distinct;
    Array<Offset> offsets(1, 0);
    Array<uint8_t> nulls;
    for (size_t group = begin; group < begin + count; ++group) {
      groups.Distinct(group, scratch, distinct);
      Counted commonest{};
      for (const Counted& item : distinct) {
        if (!is_mode_) keys.Push(item.key);
        if (item.count + highest_wins_ > commonest.count) commonest = item;
      }
      if (is_mode_) keys.Push(commonest.key);
      nulls.Push(distinct.empty());
      offsets.Push(keys.size());
    }
    if (is_mode_) return ValuesOf(std::move(keys), nulls.Release());
    return MakeList(count, offsets.Release(), Compact(ValuesOf(std::move(keys))));
  }

 private:
  const bool is_mode_;
  const bool highest_wins_;
};

}  // namespace

StatusOr<std::unique_ptr<Accumulator>> GatherAll(const Expr& call, const EvalContext&) {
  return std::make_unique<AllValues>(call);
}

StatusOr<std::unique_ptr<Accumulator>> GatherDistinct(const Expr& call, const EvalContext&) {
  return std::make_unique<DistinctValues>(call);
}

}  // namespace hearth
