#include "master/engine/engine.h"

#include <deque>

#include "common/base/lost_rows.h"
#include "common/column/reshape.h"
#include "common/memory/scratch_file.h"
#include "common/plan/fingerprint.h"
#include "common/plan/print.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "common/settings/settings.h"
#include "master/engine/admission.h"
#include "master/engine/attempt.h"
#include "master/engine/cache_keeper.h"
#include "master/engine/cache_records.h"
#include "master/engine/prepare.h"
#include "master/stages/explain.h"

namespace hearth {
namespace {

constexpr ErrorClass kWorkerLost{"WORKER_LOST", "08006", ErrorKind::kExecution};
// A query may lose each worker once, and fail so many more times.
constexpr int kSpareAttempts = 3;
// At least what the first response to a client holds, so that a query that has sent nothing can always start again.
constexpr size_t kFirstRowsBytes = 2 << 20;

bool AnotherAttemptMayCure(const Status& status) {
  return HasClass(status, kPeerUnreachable) || HasClass(status, kCorruptBatch) || HasClass(status, kCachedRowsLost);
}

Status GiveUp(const Status& cause, std::string_view reason) {
  if (!HasClass(cause, kPeerUnreachable)) return AppendToMessage(cause, absl::StrCat(" ", reason));
  return SqlError(kWorkerLost, "{} {}", DetailsOf(cause).message, reason);
}

// A query that is too large for the disks would fail on each of them, so it is only tried again for a reason.
class DiskFailures {
 public:
  // Sets the workers of `failed_disks` aside. Returns whether another attempt could do better.
  bool GetRound(const std::vector<WorkerId>& failed_disks, Cluster& cluster) {
    const size_t known = avoided_.size();
    for (const WorkerId worker : failed_disks) {
      if (cluster.SetAside(worker)) avoided_.insert(worker);
    }
    // Once, in case the fault has passed.
    return avoided_.size() > known || (cluster.Live().size() > 1 && !std::exchange(tried_again_, true));
  }

 private:
  std::set<WorkerId> avoided_;
  bool tried_again_ = false;
};

// Stops at the end, or once it has so many bytes.
Status ReadRows(ResultStream& stream, size_t enough_bytes, std::deque<Batch>& batches) {
  for (size_t bytes = 0; bytes < enough_bytes; bytes += FlatBytes(batches.back())) {
    HEARTH_ASSIGN_OR_RETURN(std::optional<Batch> batch, stream.Next());
    if (!batch) break;
    batches.push_back(*std::move(batch));
  }
  return OkStatus();
}

// Once rows have been handed out, a query cannot start again.
class FinalResult : public ResultStream {
 public:
  FinalResult(std::deque<Batch> first, std::unique_ptr<Attempt> attempt)
      : first_(std::move(first)), attempt_(std::move(attempt)) {}

  StatusOr<std::optional<Batch>> Next() override {
    if (!first_.empty()) {
      Batch batch = std::move(first_.front());
      first_.pop_front();
      return batch;
    }
    StatusOr<std::optional<Batch>> batch = attempt_->Next();
    if (batch.ok() || !AnotherAttemptMayCure(batch.status())) return batch;
    return GiveUp(batch.status(), "The query's rows were already being sent, so it was not run again.");
  }

 private:
  std::deque<Batch> first_;
  const std::unique_ptr<Attempt> attempt_;
};

struct ExecuteOptions {
  bool measure = false;
  bool repeatable = true;
  size_t result_bytes = 0;  // An attempt succeeds only once it has delivered so much, or all.
};

// An attempt whose last stage has finished.
struct Execution {
  PlanPtr optimized;
  std::unique_ptr<Attempt> attempt;
  std::unique_ptr<StageGraph> graph;
  const StageReport* report = nullptr;
  std::deque<Batch> first_rows;
};

void RecordWhatRuns(const PlanPtr& plan, const QueryContext& context) {
  if (!context.record) return;
  std::string signature = Fingerprinter().Of(plan).ToString();
  context.record->Edit([&](QueryInfo& query) {
    query.signature = std::move(signature);
    query.adaptive = context.settings.adaptive;
    query.broadcast_threshold = context.settings.broadcast_threshold;
  });
}

std::string Section(std::string_view title, std::string_view body) {
  return absl::StrCat("== ", title, " ==\n", body, "\n");
}

}  // namespace

struct Engine::State {
  State(const RpcSecurity& security, absl::Duration worker_timeout)
      : cluster(security, worker_timeout), caches([this] { return cluster.PollWorkers().caches; }) {}
  ~State() { cluster.LeaveCaches(); }

  // Starts afresh on the survivors whenever `work` loses a worker, a disk or rows.
  Status Retrying(const QueryContext& context, bool repeatable, const std::function<Status()>& work) try {
    const LogQuery log_scope(context.record ? context.record->id() : 0);
    size_t most_workers = 0;
    DiskFailures disk_failures;
    for (int attempts = 1;; ++attempts) {
      most_workers = std::max(most_workers, cluster.Live().size());
      const Status status = work();
      if (status.ok()) return status;
      const bool spill_failed = HasClass(status, kSpillFailed);
      if (!spill_failed && !AnotherAttemptMayCure(status)) return status;
      const Cluster::Poll poll = keeper.Audit();
      if (spill_failed && !disk_failures.GetRound(poll.failed_disks, cluster)) return status;
      if (!repeatable) return GiveUp(status, "This write cannot safely be repeated.");
      if (attempts > most_workers + kSpareAttempts)
        return GiveUp(status, absl::StrCat("The query was tried ", attempts, " times."));
      // A worker that only its peers cannot reach would spoil every attempt.
      if (attempts > 1 && !poll.complaints.empty()) {
        const auto worst =
            std::ranges::max_element(poll.complaints, {}, [](const auto& entry) { return entry.second; });
        cluster.Expel(worst->first, "other workers cannot reach it");
      }
      LogWarning("Running a query again. ", DetailsOf(status).message);
      if (spill_failed) HEARTH_RETURN_IF_ERROR(keeper.AwaitMoves(context.cancellation));
    }
  } catch (...) {
    return CurrentExceptionToStatus();
  }

  StatusOr<Execution> Execute(const PlanPtr& plan, const QueryContext& context, const StageOutput& output,
                              const ExecuteOptions& options) {
    const bool measure = options.measure;
    Execution done;
    RecordWhatRuns(plan, context);
    HEARTH_ASSIGN_OR_RETURN(const Admission::Ticket ticket, admission.Enter(context, cluster.Live()));
    HEARTH_RETURN_IF_ERROR(Retrying(context, options.repeatable, [&]() -> Status {
      HEARTH_ASSIGN_OR_RETURN(PreparedQuery query, preparer.Prepare(plan, context));
      query.options.describe = measure;
      Execution run{query.plan, Attempt::Make(cluster, std::move(query.members), context.eval, context.cancellation,
                                              RunRecorder(context.record), measure)};
      run.graph = std::make_unique<StageGraph>(run.attempt.get());
      StagePlanner planner(*run.graph, {context.settings, context.eval, query.cores}, std::move(query.options));
      HEARTH_ASSIGN_OR_RETURN(const Fragment last,
                              planner.Distribute(query.plan, std::holds_alternative<WriteJob>(output)));
      HEARTH_ASSIGN_OR_RETURN(run.report, run.attempt->Await(run.graph->Submit(last, output).stage));
      run.attempt->RecordSuccess(*run.graph);
      HEARTH_RETURN_IF_ERROR(ReadRows(*run.attempt, options.result_bytes, run.first_rows));
      done = std::move(run);
      return OkStatus();
    }));
    return done;
  }

  StatusOr<std::string> ExplainByRunning(const PlanPtr& plan, const QueryContext& context) {
    const absl::Time start = absl::Now();
    HEARTH_ASSIGN_OR_RETURN(const Execution run, Execute(plan, context, HoldRows{}, {.measure = true}));
    const absl::Duration elapsed = absl::Trunc(absl::Now() - start, absl::Microseconds(100));
    std::vector<const StageReport*> reports;
    for (const Stage& stage : run.graph->stages()) {
      HEARTH_ASSIGN_OR_RETURN(reports.emplace_back(), run.attempt->Await(stage.id));
    }
    return Section("Physical Plan",
                   absl::StrCat(ExplainAnalyzed(*run.graph, reports), "Time: ", absl::FormatDuration(elapsed), "\n"));
  }

  History history;
  Admission admission;
  Cluster cluster;
  CacheManager caches;
  CacheRecords records{cluster};
  CacheKeeper keeper{cluster, caches};
  Preparer preparer{cluster, caches};
};

Engine::Engine(const RpcSecurity& security, absl::Duration worker_timeout)
    : state_(std::make_unique<State>(security, worker_timeout)) {}
Engine::~Engine() = default;

grpc::Service* Engine::service() { return state_->cluster.service(); }
CacheManager& Engine::caches() { return state_->caches; }
CacheRecords& Engine::cache_records() { return state_->records; }
History& Engine::history() { return state_->history; }
std::vector<WorkerInfo> Engine::Workers() { return state_->cluster.PollWorkers().workers; }

Status Engine::AddLocalWorker(std::shared_ptr<grpc::Channel> channel) {
  return state_->cluster.AddLocalWorker(std::move(channel));
}

int Engine::cores() const {
  int cores = 0;
  for (const auto& [id, member] : state_->cluster.Live()) cores += member->draining ? 0 : member->cores;
  return std::max(cores, 1);
}

StatusOr<std::unique_ptr<ResultStream>> Engine::Run(const PlanPtr& plan, const QueryContext& context) {
  HEARTH_ASSIGN_OR_RETURN(Execution run,
                          state_->Execute(plan, context, ReturnRows{}, {.result_bytes = kFirstRowsBytes}));
  return std::make_unique<FinalResult>(std::move(run.first_rows), std::move(run.attempt));
}

StatusOr<std::vector<Batch>> Engine::Collect(const PlanPtr& plan, const QueryContext& context) {
  HEARTH_ASSIGN_OR_RETURN(const Execution run,
                          state_->Execute(plan, context, ReturnRows{}, {.result_bytes = SIZE_MAX}));
  return std::vector<Batch>(run.first_rows.begin(), run.first_rows.end());
}

Status Engine::Write(const PlanPtr& plan, const WriteRequest& request, const QueryContext& context) {
  HEARTH_ASSIGN_OR_RETURN(const auto write, BeginWrite(request, {context.settings, context.eval, cores()}));
  if (!write) return OkStatus();
  const std::shared_ptr<void> unrecorded = state_->records.Suspend(write->Locations());
  HEARTH_ASSIGN_OR_RETURN(const Execution run,
                          state_->Execute(plan, context, write->job(), {.repeatable = write->retriable()}));
  std::vector<std::string> receipts;
  for (const auto& [worker, task] : *run.report) receipts.append_range(task.receipts);
  if (receipts.empty()) {
    // An empty file still says what the columns are.
    HEARTH_ASSIGN_OR_RETURN(const auto writer, OpenPartitionWriter(write->job(), 0, context.eval));
    HEARTH_ASSIGN_OR_RETURN(receipts.emplace_back(), writer->Finish());
  }
  HEARTH_RETURN_IF_ERROR(context.cancellation.Check());
  const Status committed = write->Commit(receipts);
  for (const std::string& location : write->Locations()) state_->caches.RefreshLocation(location);
  if (context.record) context.record->Edit([&](QueryInfo& query) { query.written = write->Locations(); });
  return committed;
}

StatusOr<std::string> Engine::Explain(const PlanPtr& plan, ExplainMode mode, const QueryContext& context) {
  if (mode == ExplainMode::kAnalyze) return state_->ExplainByRunning(plan, context);
  HEARTH_ASSIGN_OR_RETURN(PreparedQuery query, state_->preparer.Preview(plan, context));
  query.options.describe = true;
  StageGraph graph(nullptr);
  StagePlanner planner(graph, {context.settings, context.eval, query.cores}, std::move(query.options));
  HEARTH_ASSIGN_OR_RETURN(const Fragment last, planner.Distribute(query.plan, /*observed=*/false));
  graph.Submit(last, ReturnRows{});

  std::string text;
  if (mode == ExplainMode::kExtended) {
    text = Section("Analyzed Logical Plan", PrintPlan(plan)) + Section("Optimized Logical Plan", PrintPlan(query.plan));
  } else if (mode == ExplainMode::kCost) {
    text = Section("Optimized Logical Plan", ExplainCost(query.plan));
  }
  return text +
         Section("Physical Plan", mode == ExplainMode::kFormatted ? ExplainFormatted(graph) : ExplainStages(graph));
}

Status Engine::FillCaches(const PlanPtr& plan, const QueryContext& context) {
  HEARTH_ASSIGN_OR_RETURN(const Admission::Ticket ticket, state_->admission.Enter(context, state_->cluster.Live()));
  return state_->Retrying(context, /*repeatable=*/true, [&] {
    return state_->preparer.Fill(state_->caches.UseCaches(plan, context.eval).caches, context).status();
  });
}

}  // namespace hearth
