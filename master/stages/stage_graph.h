#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "master/stages/placement.h"

namespace hearth {

// The part of a plan that no exchange has cut yet. All its nodes run on each of `workers`.
struct Fragment {
  PlanPtr plan;
  WorkerIds workers;
  int32_t partitions = 1;  // Its rows' partition ids are below this.
  std::optional<HashLayout> hash;

  bool on_one_worker() const { return workers.size() == 1; }
  // Whether rows that agree on `keys` are on one worker.
  bool Clusters(const Exprs& keys) const { return on_one_worker() || (hash && hash->Match(keys)); }
  // The same placement, with one more node on top.
  Fragment With(PlanNode node) const { return {MakePlan(std::move(node), {plan}), workers, partitions, hash}; }
};

// A fragment whose stage has been submitted.
struct StageRows {
  int32_t stage = 0;
  Fragment origin;
};

struct RowsSize {
  double rows = 0;
  double bytes = 0;
};

// What EXPLAIN says about a node of a fragment, besides what the node itself holds.
struct NodeNote {
  std::string name;
  std::string remark;
  std::string exchange_above;  // One that was left out.
};

// The stages of one query so far, and the ways to read their rows. Not thread-safe.
class StageGraph {
 public:
  // With no `runner` nothing runs, and no size is known.
  explicit StageGraph(StageRunner* runner) : runner_(runner) {}

  bool runs() const { return runner_ != nullptr; }
  const std::deque<Stage>& stages() const { return stages_; }
  // Returns the `input` for its node.
  int32_t AddLeaf(Leaf leaf);
  void SetUnionOffsets(const PlanPtr& node, std::vector<int32_t> offsets) { union_offsets_[node] = std::move(offsets); }
  NodeNote& NoteOn(const PlanPtr& node) { return notes_[node]; }
  // Null if there is none.
  const NodeNote* FindNote(const PlanPtr& node) const;
  // The bytes of each side of a join that only the threshold kept from being broadcast.
  const std::vector<int64_t>& missed_broadcasts() const { return missed_broadcasts_; }
  void NoteMissedBroadcast(int64_t bytes) { missed_broadcasts_.push_back(bytes); }

  StageRows Submit(const Fragment& fragment, StageOutput output);
  // Keeps the rows where they are made.
  StageRows Hold(const Fragment& fragment);
  StageRows Shuffle(const Fragment& fragment, Repartition how, std::optional<StageRead> sample = std::nullopt);

  // These wait for the stage. Absent, or empty, if nothing runs.
  StatusOr<std::optional<RowsSize>> SizeOf(const StageRows& rows);
  StatusOr<std::vector<int64_t>> BucketBytesOf(const StageRows& rows);
  // Of each of the stage's `ranged_columns`, on the workers that have rows.
  StatusOr<std::map<int, std::map<WorkerId, ValueRange>>> RangesOf(const StageRows& rows);

  // Each worker reads the held rows that it made.
  Fragment ReadInPlace(const StageRows& rows);
  // One worker reads them all. They keep their partitions and their order.
  Fragment Gather(const StageRows& rows, WorkerId worker);
  // The held rows of each worker go to its target. No two have the same.
  Fragment Move(const StageRows& rows, const std::map<WorkerId, WorkerId>& targets);
  // Whoever runs the node reads all rows of these columns, as `output`.
  PlanPtr Broadcast(const StageRows& rows, std::vector<int> columns, Attributes output);
  Fragment ReadBuckets(const StageRows& rows, const BucketPlan& plan, bool split_skewed = true);
  Fragment ReadByValue(const StageRows& rows, const std::map<WorkerId, ValueRange>& shares);
  // Merges neighbouring partitions of held rows into `partitions`.
  Fragment ReadMerged(const StageRows& rows, int32_t partitions);
  // All rows and columns.
  static StageRead ReadOf(const StageRows& rows);

 private:
  PlanPtr AddRead(const StageRows& rows, Leaf leaf, Movement movement, Attributes output);

  StageRunner* const runner_;
  std::deque<Stage> stages_;
  std::vector<std::shared_ptr<const Leaf>> leaves_;
  absl::flat_hash_map<PlanPtr, int32_t> read_in_place_;
  absl::flat_hash_map<PlanPtr, std::vector<int32_t>> union_offsets_;
  absl::flat_hash_map<PlanPtr, NodeNote> notes_;
  std::vector<int64_t> missed_broadcasts_;
};

}  // namespace hearth
