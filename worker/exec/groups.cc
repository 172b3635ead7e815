#include "worker/exec/groups.h"

#include "absl/cleanup/cleanup.h"
#include "common/column/reshape.h"
#include "common/memory/budget.h"
#include "worker/exec/accumulators.h"
#include "worker/exec/thread_pool.h"

namespace hearth {
namespace {

// Keys are kept as they came, and again by the table that numbers them.
size_t BytesInTable(const Batch& keys) {
  constexpr size_t kSlotBytes = 24;
  return 2 * FlatBytes(keys) + kSlotBytes * keys.rows;
}

// Each row's group, of `count` in all, and then its arguments.
Batch Pairs(Rows groups, size_t count, std::span<const ColumnPtr> args) {
  const Range range{0, static_cast<Int128>(count - 1)};
  Batch pairs{
      {MakeIntegers(groups.size(), sizeof(RowIndex), range, Buffer::CopyOf(groups.data(), groups.size_bytes()))},
      groups.size()};
  pairs.columns.append_range(args);
  return pairs;
}

Rows GroupsOf(const Batch& pairs) { return {pairs.columns[0]->data.data<RowIndex>(), pairs.rows}; }

bool KeepsValues(const Expr& call) {
  constexpr std::string_view kKeeping[] = {"collect_list", "array_agg",  "listagg",
                                           "string_agg",   "percentile", "median"};
  return std::ranges::contains(kKeeping, call.name);
}

}  // namespace

size_t Groups::bytes() const {
  constexpr size_t kStateBytes = 16;
  return std::max<int64_t>(allocated_bytes_, kept_bytes_ + kStateBytes * size_ * calls_.size());
}

StatusOr<std::unique_ptr<Groups>> Groups::Make(size_t keys, const Exprs& calls, const EvalContext& context) {
  std::unique_ptr<Groups> groups(new Groups(keys));
  groups->size_ = keys == 0;
  for (const ExprPtr& expr : calls) {
    Call& call = groups->calls_.emplace_back(expr);
    HEARTH_ASSIGN_OR_RETURN(call.accumulator, MakeAccumulator(*expr, context));
    call.accumulator->Resize(groups->size_);
    call.keeps_values = KeepsValues(*expr);
    if (expr->distinct) call.seen = std::make_unique<GroupTable>(1 + expr->args.size());
  }
  if (keys == 0) groups->chunks_.push_back({0, Batch{.rows = 1}, Selection(1)});
  return groups;
}

Status Groups::Add(const Batch& batch) {
  const absl::Cleanup measure = [this, before = ChargedOnThisThread()] {
    allocated_bytes_ += ChargedOnThisThread() - before;
  };
  std::span<const ColumnPtr> columns = batch.columns;
  Array<RowIndex> ids;
  if (key_count_ > 0) {
    ids = table_.Insert(columns.first(key_count_), new_rows_);
    size_ = table_.size();
    if (!new_rows_.empty()) {
      const Batch keys{Columns(columns.begin(), columns.begin() + key_count_), batch.rows};
      open_keys_.push_back(Compact(new_rows_.size() == batch.rows ? keys : Take(keys, new_rows_)));
      open_rows_ += new_rows_.size();
      kept_bytes_ += BytesInTable(open_keys_.back());
      if (2 * open_rows_ > kBatchRows) Seal();
    }
  } else if (zeros_.size() < batch.rows) {
    zeros_.Resize(batch.rows, 0);
  }
  const Rows groups = key_count_ > 0 ? Rows(ids) : Rows(zeros_.data(), batch.rows);
  columns = columns.subspan(key_count_);
  for (Call& call : calls_) {
    call.accumulator->Resize(size_);
    const auto args = columns.first(call.expr->args.size());
    columns = columns.subspan(args.size());
    if (!call.expr->filter) {
      HEARTH_RETURN_IF_ERROR(Update(call, args, groups));
      continue;
    }
    const Selection passed = Selection::Where(*columns[0]);
    columns = columns.subspan(1);
    Array<RowIndex> kept;
    kept.Append(groups.data(), groups.size());
    KeepRows(passed, kept);
    HEARTH_RETURN_IF_ERROR(Update(call, passed.Apply(Batch{Columns(args.begin(), args.end())}).columns, kept));
  }
  return OkStatus();
}

Status Groups::Update(Call& call, std::span<const ColumnPtr> args, Rows groups) {
  if (groups.empty()) return OkStatus();
  if (call.keeps_values && !call.seen) kept_bytes_ += FlatBytes(*args[0]);
  if (!call.seen) return call.accumulator->Update(args, groups);
  const Batch pairs = Pairs(groups, size_, args);
  call.seen->Insert(pairs.columns, new_rows_);
  if (new_rows_.empty()) return OkStatus();
  const Batch& fresh = call.seen_rows.emplace_back(Compact(Take(pairs, new_rows_)));
  kept_bytes_ += BytesInTable(fresh);
  return call.accumulator->Update(std::span(fresh.columns).subspan(1), GroupsOf(fresh));
}

void Groups::Seal() {
  if (open_rows_ == 0) return;
  chunks_.push_back({size_ - open_rows_, Concatenate(open_keys_), Selection(open_rows_)});
  open_keys_.clear();
  open_rows_ = 0;
}

void Groups::ForgetDistinctValues() {
  for (Call& call : calls_) {
    if (call.seen) call.seen = std::make_unique<GroupTable>(1 + call.expr->args.size());
    call.seen_rows.clear();
  }
}

Status Groups::Absorb(Groups& other, bool is_last, ThreadPool& pool) {
  std::vector<Array<RowIndex>> from(other.chunks_.size()), to(other.chunks_.size());
  HEARTH_RETURN_IF_ERROR(pool.ForEach(other.chunks_.size(), [&](size_t i, int) {
    KeyChunk& chunk = other.chunks_[i];
    if (chunk.live.count() == 0) return OkStatus();
    to[i] = key_count_ > 0 ? table_.Find(chunk.live.Apply(chunk.keys).columns) : Array<RowIndex>(1, 0);
    const Selection found = FoundRows(to[i]);
    KeepRows(found, to[i]);
    Selection taken = chunk.live;
    taken.Refine(found);
    for (const RowIndex row : taken.rows()) from[i].Push(chunk.first_group + row);
    chunk.live.Refine(found.Complement());
    return OkStatus();
  }));
  for (size_t i = 1; i < from.size(); ++i) {
    from[0].Append(from[i].data(), from[i].size());
    to[0].Append(to[i].data(), to[i].size());
  }
  if (from.empty() || from[0].empty()) return OkStatus();
  for (size_t i = 0; i < calls_.size(); ++i) {
    if (!calls_[i].seen) continue;
    Array<RowIndex> own_group(other.size_, kNotFound);
    for (size_t j = 0; j < from[0].size(); ++j) own_group[from[0][j]] = to[0][j];
    HEARTH_RETURN_IF_ERROR(AbsorbDistinct(calls_[i], other.calls_[i], own_group, is_last, pool));
  }
  return pool.ForEach(calls_.size(), [&](size_t i, int) {
    return calls_[i].seen ? OkStatus() : calls_[i].accumulator->Merge(*other.calls_[i].accumulator, from[0], to[0]);
  });
}

// Results cannot be merged, as both sides may have counted a value. The other side's values are offered again.
Status Groups::AbsorbDistinct(Call& call, const Call& other, const Array<RowIndex>& own_group, bool is_last,
                              ThreadPool& pool) {
  std::vector<Batch> unseen(other.seen_rows.size());
  HEARTH_RETURN_IF_ERROR(pool.ForEach(unseen.size(), [&](size_t index, int) {
    const Batch& pairs = other.seen_rows[index];
    Array<RowIndex> groups(pairs.rows);
    std::ranges::transform(GroupsOf(pairs), groups.begin(), [&](RowIndex group) { return own_group[group]; });
    const Selection moved = FoundRows(groups);
    if (moved.count() == 0) return OkStatus();
    KeepRows(moved, groups);
    const Batch args = moved.Apply(Batch{Columns(pairs.columns.begin() + 1, pairs.columns.end())});
    const Batch renumbered = Pairs(groups, size_, args.columns);
    unseen[index] = FoundRows(call.seen->Find(renumbered.columns)).Complement().Apply(renumbered);
    return OkStatus();
  }));
  for (const Batch& pairs : unseen) {
    if (pairs.rows == 0) continue;
    const auto args = std::span(pairs.columns).subspan(1);
    HEARTH_RETURN_IF_ERROR(is_last ? call.accumulator->Update(args, GroupsOf(pairs))
                                   : Update(call, args, GroupsOf(pairs)));
  }
  return OkStatus();
}

StatusOr<Batch> Groups::Chunk(size_t index) const {
  const KeyChunk& chunk = chunks_[index];
  if (chunk.live.count() == 0) return Batch{};
  Batch result = chunk.keys;
  for (const Call& call : calls_) {
    HEARTH_ASSIGN_OR_RETURN(result.columns.emplace_back(), call.accumulator->Finish(chunk.first_group, result.rows));
  }
  return chunk.live.Apply(result);
}

Status EmitChunks(const Groups& groups, size_t begin, size_t end, const BatchConsumer& emit) {
  for (size_t i = begin; i < std::min(end, groups.chunks()); ++i) {
    HEARTH_ASSIGN_OR_RETURN(Batch batch, groups.Chunk(i));
    HEARTH_ASSIGN_OR_RETURN(const bool more, emit(std::move(batch)));
    if (!more) break;
  }
  return OkStatus();
}

}  // namespace hearth
