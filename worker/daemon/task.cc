#include "worker/daemon/task.h"

#include "absl/time/clock.h"
#include "common/functions/builtins.h"
#include "common/memory/query_scope.h"
#include "common/wire/wire.h"
#include "proto/cluster.pb.h"
#include "worker/daemon/write_sink.h"
#include "worker/exchange/cache_copy.h"
#include "worker/exchange/exchange.h"
#include "worker/exec/collect.h"
#include "worker/exec/fill_cache.h"

namespace hearth {
namespace {

// A larger result waits here until the master asks for it.
constexpr int64_t kMaxInlineResultBytes = 1 << 20;
// The rest of it waits on disk, so that a large result neither evicts caches nor grows the process.
constexpr int64_t kMaxResultBytesInMemory = 64 << 20;
constexpr int32_t kMaxInputs = 1 << 20;

CacheKey KeyOf(const proto::CacheKey& key) { return {key.generation()}; }

class TaskRun {
 public:
  TaskRun(const proto::Task& task, const TaskResources& resources, const EvalContext& eval,
          const Cancellation& cancellation, MorselCount& morsels, proto::TaskReply& reply)
      : task_(task), resources_(resources), reply_(reply), context_{resources.pool, eval, cancellation} {
    context_.morsels = &morsels;
  }

  Status Run(const PlanPtr& plan) {
    context_.home_partition = task_.home_partition();
    context_.measure_operators = task_.measure_operators();
    for (const auto& entry : task_.union_offsets())
      context_.union_offsets.emplace_back(entry.offsets().begin(), entry.offsets().end());
    HEARTH_RETURN_IF_ERROR(OpenInputs());
    if (task_.has_shuffle()) return Shuffle(plan);
    if (task_.has_cache_fill()) return FillCache(plan);
    if (task_.has_write()) return Write(plan);
    return HoldOrReturn(plan);
  }

 private:
  Status OpenInputs() {
    std::vector<const proto::StageRead*> reads;
    for (const proto::Task::Input& input : task_.inputs()) {
      if (input.index() < 0 || input.index() >= kMaxInputs)
        return SqlError(kInternalError, "A task has too many inputs.");
      if (input.index() >= context_.inputs.size()) context_.inputs.resize(input.index() + 1);
      if (input.has_scan()) {
        HEARTH_ASSIGN_OR_RETURN(context_.inputs[input.index()], FromProto(input.scan()));
      } else if (input.has_cache()) {
        HEARTH_ASSIGN_OR_RETURN(context_.inputs[input.index()], FindPartitions(input.cache()));
      } else {
        reads.push_back(&input.stage());
        reply_.add_fetched()->set_input(input.index());
      }
    }
    HEARTH_ASSIGN_OR_RETURN(std::vector<exchange::Fetched> fetched, Fetch(reads));
    for (size_t i = 0; i < fetched.size(); ++i) {
      proto::TaskReply::Fetched& report = *reply_.mutable_fetched(i);
      report.set_rows(RowsIn(fetched[i].batches));
      report.set_remote_bytes(fetched[i].remote_bytes);
      context_.inputs[report.input()] = std::move(fetched[i].batches);
    }
    return OkStatus();
  }

  StatusOr<std::vector<exchange::Fetched>> Fetch(const std::vector<const proto::StageRead*>& reads) {
    return resources_.exchange.Fetch(task_.instance(), task_.query(), reads, context_.cancellation);
  }

  StatusOr<TaskInput> FindPartitions(const proto::Task::CacheRead& read) const {
    std::vector<std::shared_ptr<const CachedPartition>> partitions;
    for (const int32_t slot : read.partitions()) {
      HEARTH_ASSIGN_OR_RETURN(partitions.emplace_back(), resources_.caches.Find(KeyOf(read.key()), slot));
    }
    return partitions;
  }

  Status Execute(const PlanPtr& plan, Sink& sink) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<OperatorMetrics> metrics, ExecuteFragment(plan, context_, sink));
    context_.inputs.clear();
    for (const OperatorMetrics& measured : metrics) {
      proto::TaskReply::Operator& report = *reply_.add_operators();
      report.set_rows(measured.rows);
      report.set_bytes(measured.bytes);
      report.set_nanos(measured.nanos);
      report.set_source_bytes(measured.source_bytes);
      report.set_batches_read(measured.batches_read);
      report.set_batches_skipped(measured.batches_skipped);
      report.set_spilled_bytes(measured.spilled_bytes);
    }
    return OkStatus();
  }

  Status HoldOrReturn(const PlanPtr& plan) {
    CollectSink sink = task_.has_result() ? CollectSink(kMaxResultBytesInMemory) : CollectSink();
    HEARTH_RETURN_IF_ERROR(Execute(plan, sink));
    HEARTH_ASSIGN_OR_RETURN(exchange::HeldRows held, exchange::Hold(sink.TakeBatches(), plan->output, resources_.pool));
    for (const int column : task_.hold().ranged_columns()) {
      if (held.rows == 0) break;
      HEARTH_ASSIGN_OR_RETURN(const Range range, exchange::RangeOf(held, column));
      proto::ValueRange& report = *reply_.add_ranges();
      report.set_column(column);
      report.set_min(static_cast<int64_t>(range.min));
      report.set_max(static_cast<int64_t>(range.max));
    }
    if (!task_.has_result() || held.bytes > kMaxInlineResultBytes) return Keep(std::move(held));
    reply_.set_rows(held.rows);
    for (const exchange::Chunk& chunk : held.chunks) {
      HEARTH_RETURN_IF_ERROR(exchange::Encode({chunk.batch}, *reply_.add_result()));
    }
    return OkStatus();
  }

  Status Shuffle(const PlanPtr& plan) {
    const Repartition* how = plan->As<Repartition>();
    if (!how || how->partitions.value_or(0) < 1) return SqlError(kInternalError, "A shuffle has no partitioning.");
    Batch bounds;
    if (task_.shuffle().has_sample()) {
      HEARTH_ASSIGN_OR_RETURN(const std::vector<exchange::Fetched> sample, Fetch({&task_.shuffle().sample()}));
      HEARTH_ASSIGN_OR_RETURN(bounds, exchange::RangeBounds(sample[0].batches, *how, plan->output, context_.eval));
    }
    CollectSink sink;
    HEARTH_RETURN_IF_ERROR(Execute(plan->input(), sink));
    HEARTH_ASSIGN_OR_RETURN(exchange::HeldRows held, exchange::Shuffle(sink.TakeBatches(), *how, plan->output, bounds,
                                                                       context_.eval, resources_.pool));
    return Keep(std::move(held));
  }

  Status Keep(exchange::HeldRows held) {
    reply_.set_rows(held.rows);
    reply_.set_bytes(held.bytes);
    reply_.mutable_bucket_bytes()->Add(held.bucket_bytes.begin(), held.bucket_bytes.end());
    reply_.set_holds_output(true);
    resources_.exchange.Put(task_.query(), task_.stage(), std::move(held));
    return OkStatus();
  }

  Status FillCache(const PlanPtr& plan) {
    const proto::Task::CacheFill& fill = task_.cache_fill();
    const auto sink = CacheFillSink::Make(resources_.caches, KeyOf(fill.key()), SchemaOf(plan->output),
                                          {fill.compressed(), fill.batch_rows(), fill.in_memory()});
    HEARTH_RETURN_IF_ERROR(Execute(plan, *sink));
    ToProto(sink->report(), reply_.mutable_cache_report());
    return OkStatus();
  }

  Status Write(const PlanPtr& plan) {
    HEARTH_ASSIGN_OR_RETURN(const WriteJob job, FromProto(task_.write()));
    WriteSink sink(job, context_.eval, resources_.pool);
    HEARTH_RETURN_IF_ERROR(Execute(plan, sink));
    for (std::string& receipt : sink.receipts()) reply_.add_receipts(std::move(receipt));
    return OkStatus();
  }

  const proto::Task& task_;
  const TaskResources& resources_;
  proto::TaskReply& reply_;
  TaskContext context_;
};

Status CopyCache(const proto::Task& task, const TaskResources& resources, const Cancellation& cancellation,
                 proto::TaskReply& reply) {
  HEARTH_ASSIGN_OR_RETURN(
      const CacheFillReport report,
      exchange::CopyCached(task, resources.caches, resources.exchange.peers(), resources.pool, cancellation));
  ToProto(report, reply.mutable_cache_report());
  return OkStatus();
}

}  // namespace

Status RunTask(const proto::Task& task, const TaskResources& resources, const Cancellation& cancellation,
               MorselCount& morsels, proto::TaskReply& reply) try {
  const int64_t start = absl::GetCurrentTimeNanos();
  if (task.has_cache_copy()) {
    return RunAsQuery(task.query(), cancellation, [&] { return CopyCache(task, resources, cancellation, reply); });
  }
  HEARTH_ASSIGN_OR_RETURN(const EvalContext eval, FromProto(task.eval(), Builtins()));
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, FromProto(task.plan()));
  HEARTH_RETURN_IF_ERROR(RunAsQuery(task.query(), cancellation, [&] {
    return TaskRun(task, resources, eval, cancellation, morsels, reply).Run(plan);
  }));
  reply.set_nanos(absl::GetCurrentTimeNanos() - start);
  return OkStatus();
} catch (...) {
  return CurrentExceptionToStatus();
}

}  // namespace hearth
