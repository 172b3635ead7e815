#pragma once

#include <limits>
#include <map>
#include <variant>

#include "common/plan/plan.h"
#include "common/sources/split.h"
#include "common/sources/writer.h"
#include "common/types/cache_report.h"

namespace hearth {

using WorkerId = int64_t;
using WorkerIds = std::vector<WorkerId>;  // Ascending, unless it has an entry for each bucket.

// Buckets of a stage's output. Rows that were held without a shuffle have their partition as their bucket.
struct BucketRange {
  static constexpr int32_t kSamePartition = -1;

  int32_t begin = 0;
  int32_t end = std::numeric_limits<int32_t>::max();
  int32_t partition = kSamePartition;  // What the rows belong to once they are read.
  int32_t piece = 0;                   // Only this one of `pieces` even shares of the rows.
  int32_t pieces = 1;
  bool operator==(const BucketRange&) const = default;
};

// Bounds on the integers in one column, both included.
struct ValueRange {
  int column = 0;
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  bool operator==(const ValueRange&) const = default;
};

struct StageRead {
  int32_t stage = 0;
  std::vector<int> columns;
  WorkerIds sources;
  std::vector<BucketRange> ranges;
  int64_t stride = 1;                // Only every so many rows.
  std::optional<ValueRange> values;  // Only these rows. NULL counts as the least integer.
};

struct CacheRead {
  int64_t cache = 0;
  int64_t generation = 0;
  std::vector<int32_t> partitions;
};

using LeafInput = std::variant<StageRead, CacheRead, ScanJob>;

enum class Movement : uint8_t { kNone, kShuffle, kBroadcast, kGather };

// What one leaf of a fragment reads on each worker.
struct Leaf {
  std::map<WorkerId, LeafInput> inputs;
  LeafInput elsewhere;
  std::optional<int32_t> stage;  // That it waits for.
  Movement movement = Movement::kNone;

  const LeafInput& On(WorkerId worker) const {
    const auto found = inputs.find(worker);
    return found == inputs.end() ? elsewhere : found->second;
  }
};

// Where a stage's rows go.
struct HoldRows {
  std::vector<int> ranged_columns;  // Tasks that have rows report their ranges.
};
struct ShuffleRows {  // By the Repartition at the root of the plan.
  std::optional<StageRead> sample;
};
struct ReturnRows {};
struct CacheRows {
  int64_t cache = 0;
  int64_t generation = 0;
  bool compressed = true;
  int64_t batch_rows = 0;
  bool in_memory = true;
};
using StageOutput = std::variant<HoldRows, ShuffleRows, ReturnRows, CacheRows, WriteJob>;

// A fragment that runs as one task on each of some workers. A task's home partition is its position among them.
struct Stage {
  int32_t id = 0;
  PlanPtr plan;
  WorkerIds workers;
  std::map<int32_t, std::shared_ptr<const Leaf>> leaves;  // By `input`.
  std::vector<std::vector<int32_t>> union_offsets;
  StageOutput output;
};

struct OperatorReport {
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t nanos = 0;
  int64_t source_bytes = 0;
  int64_t batches_read = 0;
  int64_t batches_skipped = 0;
  int64_t spilled_bytes = 0;
};

struct FetchReport {
  int64_t rows = 0;
  int64_t remote_bytes = 0;
};

struct TaskReport {
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t nanos = 0;
  std::vector<int64_t> bucket_bytes;
  std::vector<OperatorReport> operators;   // In pre-order, if they were measured.
  std::map<int32_t, FetchReport> fetched;  // By `input`.
  CacheFillReport cached;
  std::vector<std::string> receipts;
  std::vector<ValueRange> ranges;
};
using StageReport = std::map<WorkerId, TaskReport>;

// Runs the stages of one query while later ones are being planned. Used by one thread.
class StageRunner {
 public:
  virtual ~StageRunner() = default;
  // The stage starts as soon as those that it reads have finished. It must outlive this object's use of it.
  virtual void Submit(const Stage& stage) = 0;
  // Blocks. The report is valid as long as this object.
  virtual StatusOr<const StageReport*> Await(int32_t stage) = 0;
};

// Calls `visit` on the nodes of a fragment in the order of their metrics: pre-order, with each shared input once.
void VisitFragment(const PlanPtr& fragment, const std::function<void(const PlanPtr&)>& visit);
// Whether its value would change if its row were moved.
bool DependsOnPosition(const ExprPtr& expr);
// 0, 1, 2 and so on.
std::vector<int> AllFields(size_t count);
// Absent unless the node reads one of its task's inputs.
std::optional<int32_t> InputIndexOf(const Plan& plan);

}  // namespace hearth
