#include "master/stages/stage_graph.h"

namespace hearth {
namespace {

StageRead ReadFrom(WorkerId source, const StageRows& rows) {
  StageRead read = StageGraph::ReadOf(rows);
  read.sources = {source};
  return read;
}

}  // namespace

int32_t StageGraph::AddLeaf(Leaf leaf) {
  leaves_.push_back(std::make_shared<const Leaf>(std::move(leaf)));
  return leaves_.size() - 1;
}

const NodeNote* StageGraph::FindNote(const PlanPtr& node) const {
  const auto found = notes_.find(node);
  return found == notes_.end() ? nullptr : &found->second;
}

StageRows StageGraph::Submit(const Fragment& fragment, StageOutput output) {
  Stage& stage = stages_.emplace_back(static_cast<int32_t>(stages_.size()), fragment.plan, fragment.workers);
  stage.output = std::move(output);
  VisitFragment(fragment.plan, [&](const PlanPtr& node) {
    if (const std::optional<int32_t> input = InputIndexOf(*node)) stage.leaves[*input] = leaves_[*input];
    if (node->As<Union>()) stage.union_offsets.push_back(union_offsets_.at(node));
  });
  if (runner_) runner_->Submit(stage);
  return {stage.id, fragment};
}

StageRows StageGraph::Hold(const Fragment& fragment) {
  if (const auto held = read_in_place_.find(fragment.plan); held != read_in_place_.end())
    return {held->second, fragment};
  return Submit(fragment, HoldRows{});
}

StageRows StageGraph::Shuffle(const Fragment& fragment, Repartition how, std::optional<StageRead> sample) {
  return Submit(fragment.With(std::move(how)), ShuffleRows{std::move(sample)});
}

StatusOr<std::optional<RowsSize>> StageGraph::SizeOf(const StageRows& rows) {
  if (!runner_) return std::nullopt;
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report, runner_->Await(rows.stage));
  RowsSize size;
  for (const auto& [worker, task] : *report) {
    size.rows += task.rows;
    size.bytes += task.bytes;
  }
  return size;
}

StatusOr<std::vector<int64_t>> StageGraph::BucketBytesOf(const StageRows& rows) {
  if (!runner_) return std::vector<int64_t>();
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report, runner_->Await(rows.stage));
  std::vector<int64_t> bytes(*rows.origin.plan->As<Repartition>()->partitions);
  for (const auto& [worker, task] : *report) {
    for (size_t i = 0; i < std::min(bytes.size(), task.bucket_bytes.size()); ++i) bytes[i] += task.bucket_bytes[i];
  }
  return bytes;
}

StatusOr<std::map<int, std::map<WorkerId, ValueRange>>> StageGraph::RangesOf(const StageRows& rows) {
  std::map<int, std::map<WorkerId, ValueRange>> ranges;
  if (!runner_) return ranges;
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report, runner_->Await(rows.stage));
  for (const auto& [worker, task] : *report) {
    for (const ValueRange& range : task.ranges) ranges[range.column][worker] = range;
  }
  return ranges;
}

Fragment StageGraph::ReadInPlace(const StageRows& rows) {
  Leaf leaf;
  for (const WorkerId worker : rows.origin.workers) leaf.inputs[worker] = ReadFrom(worker, rows);
  Fragment fragment = rows.origin;
  fragment.plan = AddRead(rows, std::move(leaf), Movement::kNone, rows.origin.plan->output);
  read_in_place_[fragment.plan] = rows.stage;
  return fragment;
}

Fragment StageGraph::Gather(const StageRows& rows, WorkerId worker) {
  return {AddRead(rows, {.elsewhere = ReadOf(rows)}, Movement::kGather, rows.origin.plan->output),
          {worker},
          rows.origin.partitions};
}

Fragment StageGraph::Move(const StageRows& rows, const std::map<WorkerId, WorkerId>& targets) {
  Leaf leaf;
  WorkerIds readers;
  for (const auto& [source, target] : targets) {
    leaf.inputs[target] = ReadFrom(source, rows);
    readers.push_back(target);
  }
  return {AddRead(rows, std::move(leaf), Movement::kGather, rows.origin.plan->output),
          SortedDistinct(std::move(readers)), rows.origin.partitions};
}

PlanPtr StageGraph::Broadcast(const StageRows& rows, std::vector<int> columns, Attributes output) {
  StageRead read = ReadOf(rows);
  read.columns = std::move(columns);
  read.ranges[0].partition = 0;
  return AddRead(rows, {.elsewhere = std::move(read)}, Movement::kBroadcast, std::move(output));
}

Fragment StageGraph::ReadBuckets(const StageRows& rows, const BucketPlan& plan, bool split_skewed) {
  Leaf leaf;
  for (const WorkerId worker : plan.workers) {
    StageRead read = ReadOf(rows);
    read.ranges = plan.RangesOf(worker, split_skewed);
    leaf.inputs[worker] = std::move(read);
  }
  return {AddRead(rows, std::move(leaf), Movement::kShuffle, rows.origin.plan->output), plan.workers,
          plan.partitions()};
}

Fragment StageGraph::ReadByValue(const StageRows& rows, const std::map<WorkerId, ValueRange>& shares) {
  Leaf leaf;
  Fragment fragment{.partitions = 0};
  for (const auto& [worker, share] : shares) {
    StageRead read = ReadOf(rows);
    read.ranges[0].partition = fragment.partitions++;
    read.values = share;
    leaf.inputs[worker] = std::move(read);
    fragment.workers.push_back(worker);
  }
  fragment.plan = AddRead(rows, std::move(leaf), Movement::kShuffle, rows.origin.plan->output);
  return fragment;
}

Fragment StageGraph::ReadMerged(const StageRows& rows, int32_t partitions) {
  const WorkerIds owners = SpreadEvenly(partitions, rows.origin.workers);
  const auto first_of = [&](int64_t merged) -> int32_t { return merged * rows.origin.partitions / partitions; };
  StageRead nothing = ReadOf(rows);
  nothing.ranges.clear();
  Leaf leaf;
  for (int32_t merged = 0; merged < partitions; ++merged) {
    LeafInput& input = leaf.inputs.try_emplace(owners[merged], nothing).first->second;
    const int32_t end = merged + 1 == partitions ? BucketRange().end : first_of(merged + 1);
    std::get<StageRead>(input).ranges.push_back({first_of(merged), end, merged});
  }
  return {AddRead(rows, std::move(leaf), Movement::kGather, rows.origin.plan->output), SortedDistinct(owners),
          partitions};
}

StageRead StageGraph::ReadOf(const StageRows& rows) {
  return {rows.stage, AllFields(rows.origin.plan->output.size()), rows.origin.workers, {BucketRange()}};
}

PlanPtr StageGraph::AddRead(const StageRows& rows, Leaf leaf, Movement movement, Attributes output) {
  leaf.stage = rows.stage;
  leaf.movement = movement;
  return MakePlan(StageInput{std::move(output), AddLeaf(std::move(leaf))});
}

}  // namespace hearth
