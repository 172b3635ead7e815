#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/base/cancellation.h"
#include "common/plan/plan.h"
#include "common/sources/writer.h"

namespace grpc {
class Channel;
class Service;
}  // namespace grpc

namespace hearth {

class CacheManager;
class CacheRecords;
class History;
class QueryRecord;
struct RpcSecurity;
struct Settings;

// What a query runs under. The settings need last only for the call; the cancellation as long as its result.
struct QueryContext {
  const Settings& settings;
  const EvalContext& eval;
  const Cancellation& cancellation;
  QueryRecord* record = nullptr;  // Told what runs. It lasts as long as the cancellation.
};

// A query's rows, in order. They wait on the workers until they are asked for. Used by one thread at a time.
// Destroying it ends the query and frees all that it holds.
class ResultStream {
 public:
  virtual ~ResultStream() = default;
  // Blocks. Batches are never empty, and have the columns of the plan's output. Absent at the end.
  virtual StatusOr<std::optional<Batch>> Next() = 0;
};

enum class ExplainMode : uint8_t { kSimple, kExtended, kCost, kFormatted, kAnalyze };

struct WorkerInfo {
  int64_t id = 0;
  int64_t pid = 0;
  std::string address;  // Empty for a worker in this process.
  bool alive = true;
  int cores = 0;
  int64_t memory_limit = 0;
  int64_t memory_bytes = 0;  // In use.
  int64_t cache_bytes = 0;   // In memory and on disk.
  int running_tasks = 0;
  bool draining = false;
  bool disk_failed = false;
};

// Runs analyzed plans on the workers: uses caches, optimizes, cuts stages and schedules them. Thread-safe; calls block.
class Engine {
 public:
  // A worker that stays silent for `worker_timeout` counts as lost. Result streams must not outlive the engine.
  explicit Engine(const RpcSecurity& security, absl::Duration worker_timeout = absl::Seconds(10));
  ~Engine();

  // The service that workers register with, for the master's server. It checks the token itself.
  grpc::Service* service();
  // Adds a worker that lives in this process, and so needs no registration or heartbeats.
  Status AddLocalWorker(std::shared_ptr<grpc::Channel> channel);
  // Asks each live worker for its present numbers. Lost ones are listed too.
  std::vector<WorkerInfo> Workers();
  // Of all live workers, and at least 1.
  int cores() const;

  // Returns when the rows have been computed.
  StatusOr<std::unique_ptr<ResultStream>> Run(const PlanPtr& plan, const QueryContext& context);
  // All rows, for results known to be small.
  StatusOr<std::vector<Batch>> Collect(const PlanPtr& plan, const QueryContext& context);
  // Begins the write, runs the plan into it, commits, and refreshes the caches that depend on the target.
  Status Write(const PlanPtr& plan, const WriteRequest& request, const QueryContext& context);
  // Only kAnalyze runs anything.
  StatusOr<std::string> Explain(const PlanPtr& plan, ExplainMode mode, const QueryContext& context);
  // Fills the caches that `plan` would read, unless they are full.
  Status FillCaches(const PlanPtr& plan, const QueryContext& context);

  CacheManager& caches();
  CacheRecords& cache_records();
  History& history();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hearth
