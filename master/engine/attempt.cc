#include "master/engine/attempt.h"

#include <deque>
#include <set>

#include "absl/time/clock.h"
#include "common/encoding/batch_codec.h"
#include "common/rpc/call_queue.h"
#include "common/wire/wire.h"
#include "master/engine/worker_stub.h"
#include "master/scheduler/scheduler.h"
#include "master/stages/stage_graph.h"

namespace hearth {
namespace {

using scheduling::TaskId;

constexpr absl::Duration kProgressInterval = absl::Milliseconds(250);

void Encode(const StageRead& read, proto::Selection& selection) {
  selection.set_stage(read.stage);
  selection.mutable_columns()->Add(read.columns.begin(), read.columns.end());
  selection.set_stride(read.stride);
  if (read.values) {
    selection.mutable_values()->set_column(read.values->column);
    selection.mutable_values()->set_min(read.values->min);
    selection.mutable_values()->set_max(read.values->max);
  }
  for (const BucketRange& range : read.ranges) {
    proto::BucketRange& message = *selection.add_ranges();
    message.set_begin(range.begin);
    message.set_end(range.end);
    message.set_partition(range.partition);
    message.set_piece(range.piece);
    message.set_pieces(range.pieces);
  }
}

void Encode(const StageRead& read, const Members& members, proto::StageRead& message) {
  Encode(read, *message.mutable_selection());
  for (const WorkerId worker : read.sources) {
    proto::StageRead::Source& source = *message.add_sources();
    source.set_instance(members.at(worker)->instance);
    source.set_address(members.at(worker)->address);
  }
}

void Encode(const LeafInput& input, const Members& members, proto::Task::Input& message) {
  if (const auto* job = std::get_if<ScanJob>(&input)) return ToProto(*job, message.mutable_scan());
  if (const auto* read = std::get_if<StageRead>(&input)) return Encode(*read, members, *message.mutable_stage());
  const CacheRead& read = std::get<CacheRead>(input);
  message.mutable_cache()->mutable_key()->set_generation(read.generation);
  message.mutable_cache()->mutable_partitions()->Add(read.partitions.begin(), read.partitions.end());
}

void Encode(const StageOutput& output, const Members& members, proto::Task& task) {
  if (const auto* shuffle = std::get_if<ShuffleRows>(&output)) {
    proto::Task::Shuffle& message = *task.mutable_shuffle();
    if (shuffle->sample) Encode(*shuffle->sample, members, *message.mutable_sample());
  } else if (const auto* cache = std::get_if<CacheRows>(&output)) {
    proto::Task::CacheFill& fill = *task.mutable_cache_fill();
    fill.mutable_key()->set_generation(cache->generation);
    fill.set_compressed(cache->compressed);
    fill.set_batch_rows(cache->batch_rows);
    fill.set_in_memory(cache->in_memory);
  } else if (const auto* job = std::get_if<WriteJob>(&output)) {
    ToProto(*job, task.mutable_write());
  } else if (const auto* hold = std::get_if<HoldRows>(&output)) {
    task.mutable_hold()->mutable_ranged_columns()->Add(hold->ranged_columns.begin(), hold->ranged_columns.end());
  } else {
    task.mutable_result();
  }
}

StatusOr<TaskReport> Decode(const proto::TaskReply& reply) {
  TaskReport report{
      reply.rows(), reply.bytes(), reply.nanos(), {reply.bucket_bytes().begin(), reply.bucket_bytes().end()}};
  for (const auto& part : reply.operators()) {
    report.operators.push_back({part.rows(), part.bytes(), part.nanos(), part.source_bytes(), part.batches_read(),
                                part.batches_skipped(), part.spilled_bytes()});
  }
  for (const auto& fetch : reply.fetched()) report.fetched[fetch.input()] = {fetch.rows(), fetch.remote_bytes()};
  for (const auto& range : reply.ranges()) report.ranges.push_back({range.column(), range.min(), range.max()});
  report.receipts.assign(reply.receipts().begin(), reply.receipts().end());
  if (reply.has_cache_report()) {
    HEARTH_ASSIGN_OR_RETURN(report.cached, FromProto(reply.cache_report()));
  }
  return report;
}

class AttemptImpl : public Attempt {
 public:
  AttemptImpl(Cluster& cluster, Members members, const EvalContext& eval, const Cancellation& cancellation,
              RunRecorder recorder, bool measure)
      : cluster_(cluster),
        members_(std::move(members)),
        cancellation_(cancellation),
        recorder_(recorder),
        calls_(cluster.token()) {
    common_.set_query(cluster.NewId());
    scheduler_ = scheduling::Scheduler(common_.query());
    common_.set_history_id(recorder_.query_id());
    common_.set_measure_operators(measure);
    ToProto(eval, common_.mutable_eval());
  }

  ~AttemptImpl() override {
    recorder_.Abandon();
    for (const auto& [task, call] : running_) holders_.insert(task.worker);
    for (const WorkerId worker : holders_) cluster_.ReleaseQuery(*members_.at(worker), common_.query());
    cluster_.EndQuery(common_.query());
  }

  void Submit(const Stage& stage) override {
    stages_[stage.id].stage = &stage;
    recorder_.StageSubmitted(stage);
    scheduling::StageSubmitted event{stage.id, stage.workers};
    for (const auto& [index, leaf] : stage.leaves) {
      if (leaf->stage) event.dependencies.push_back(*leaf->stage);
    }
    Handle(event);
  }

  StatusOr<const StageReport*> Await(int32_t stage) override {
    const StageState& state = stages_.at(stage);
    HEARTH_RETURN_IF_ERROR(RunUntil([&] { return state.finished; }));
    return &state.report;
  }

  void RecordSuccess(const StageGraph& graph) override {
    std::vector<const StageReport*> reports;
    for (const auto& [id, state] : stages_) reports.push_back(&state.report);
    recorder_.Succeeded(graph, reports);
  }

  // Each task's rows are in order, and so are the partitions of different tasks.
  StatusOr<std::optional<Batch>> Next() override {
    HEARTH_RETURN_IF_ERROR(cancellation_.Check());
    if (std::ranges::any_of(results_, [](const auto& entry) { return entry.second.next_page.has_value(); })) {
      LetGoOfIdleWorkers();
    }
    Result* first = nullptr;
    for (auto& [worker, result] : results_) {
      // A page that is being read has the next one on its way.
      if (result.next_page && !result.fetching && (result.pieces.empty() || result.pieces.size() < result.page_pieces))
        FetchPage(worker, result);
      HEARTH_RETURN_IF_ERROR(RunUntil([&] { return !result.pieces.empty() || !result.fetching; }));
      if (result.pieces.empty()) continue;
      if (!first || result.pieces.front().partition() < first->pieces.front().partition()) first = &result;
    }
    if (!first) return std::nullopt;
    const proto::Piece piece = std::move(first->pieces.front());
    first->pieces.pop_front();
    return DeserializeBatch(piece.batch());
  }

 private:
  struct StageState {
    const Stage* stage = nullptr;
    proto::Plan plan;
    StageReport report;
    bool finished = false;
  };

  // One task's share of the result. At most two pages of it are here at a time.
  struct Result {
    std::deque<proto::Piece> pieces;
    std::optional<proto::FetchRequest> next_page;
    bool fetching = false;
    size_t page_pieces = 0;  // How many came last.

    void Receive(google::protobuf::RepeatedPtrField<proto::Piece>& received) {
      page_pieces = received.size();
      for (proto::Piece& piece : received) pieces.push_back(std::move(piece));
    }
  };

  Status RunUntil(absl::FunctionRef<bool()> done) {
    while (failure_.ok() && !done()) {
      calls_.RunOne();
      if (absl::Now() >= next_poll_) PollProgress();
      if (cancellation_.cancelled()) Handle(scheduling::QueryAborted{cancellation_.Check()});
      if (const int64_t changes = cluster_.changes(); std::exchange(seen_changes_, changes) == changes) continue;
      for (const auto& [id, member] : members_) {
        if (!member->alive) Handle(scheduling::WorkerLost{id, SqlError(kPeerUnreachable, "Lost {}.", member->name())});
      }
    }
    return failure_;
  }

  // A client may take hours over its rows, and only the workers that still have some need to stay for that.
  void LetGoOfIdleWorkers() {
    if (!running_.empty()) return;
    std::erase_if(members_, [this](const auto& entry) {
      const auto& [worker, member] = entry;
      const auto result = results_.find(worker);
      if (result != results_.end() && result->second.next_page) return false;
      if (holders_.erase(worker) > 0) cluster_.ReleaseQuery(*member, common_.query());
      return true;
    });
  }

  void PollProgress() {
    next_poll_ = absl::Now() + kProgressInterval;
    for (const auto& [id, call] : running_) {
      if (!polled_.insert(id.worker).second) continue;
      calls_.Start(*members_.at(id.worker)->stub->calls, &proto::Worker::Stub::AsyncDescribe, proto::Empty(),
                   [this, worker = id.worker](const grpc::Status&, const proto::WorkerState& state) {
                     polled_.erase(worker);
                     for (const auto& task : state.tasks()) {
                       if (task.query() != common_.query() || !stages_.contains(task.stage())) continue;
                       recorder_.TaskAdvanced(*stages_.at(task.stage()).stage, worker, task.morsels(),
                                              task.finished_morsels());
                     }
                   });
    }
  }

  void Handle(const scheduling::Event& event) {
    for (const scheduling::Action& action : scheduler_.Handle(event)) {
      std::visit([this](const auto& held) { Perform(held); }, action);
    }
  }

  void Perform(const scheduling::LaunchTask& launch) {
    const TaskId id = launch.task;
    recorder_.TaskStarted(*stages_.at(id.stage).stage, id.worker);
    running_[id] = &calls_.Start(*members_.at(id.worker)->stub->calls, &proto::Worker::Stub::AsyncRunTask, Describe(id),
                                 [this, id](const grpc::Status& status, proto::TaskReply& reply) {
                                   running_.erase(id);
                                   const Status outcome = Receive(id, status, reply);
                                   if (outcome.ok()) return Handle(scheduling::TaskFinished{id});
                                   holders_.insert(id.worker);
                                   Handle(scheduling::TaskFailed{id, outcome});
                                 });
  }
  void Perform(const scheduling::CancelTask& cancel) { running_.at(cancel.task)->TryCancel(); }
  void Perform(const scheduling::FinishStage& finish) { stages_.at(finish.stage).finished = true; }
  void Perform(const scheduling::FailAttempt& fail) { failure_ = fail.error; }

  proto::Task Describe(TaskId id) {
    StageState& state = stages_.at(id.stage);
    const Stage& stage = *state.stage;
    if (state.plan.encoded().empty()) ToProto(stage.plan, &state.plan);
    proto::Task task = common_;
    task.set_instance(members_.at(id.worker)->instance);
    task.set_stage(stage.id);
    *task.mutable_plan() = state.plan;
    task.set_home_partition(std::ranges::find(stage.workers, id.worker) - stage.workers.begin());
    for (const auto& offsets : stage.union_offsets)
      task.add_union_offsets()->mutable_offsets()->Add(offsets.begin(), offsets.end());
    for (const auto& [index, leaf] : stage.leaves) {
      proto::Task::Input& input = *task.add_inputs();
      input.set_index(index);
      Encode(leaf->On(id.worker), members_, input);
    }
    Encode(stage.output, members_, task);
    return task;
  }

  Status Receive(TaskId id, const grpc::Status& status, proto::TaskReply& reply) {
    const Member& member = *members_.at(id.worker);
    if (!status.ok()) return FromGrpcStatus(status, member.name());
    StageState& state = stages_.at(id.stage);
    HEARTH_ASSIGN_OR_RETURN(state.report[id.worker], Decode(reply));
    recorder_.TaskSucceeded(*state.stage, id.worker, state.report[id.worker]);
    if (reply.holds_output()) holders_.insert(id.worker);
    if (!std::holds_alternative<ReturnRows>(state.stage->output)) return OkStatus();

    Result& result = results_[id.worker];
    result.Receive(*reply.mutable_result());
    if (!reply.holds_output()) return OkStatus();
    proto::FetchRequest& request = result.next_page.emplace();
    request.set_instance(member.instance);
    request.set_query(common_.query());
    Encode(StageGraph::ReadOf({id.stage, {state.stage->plan}}), *request.mutable_selection());
    return OkStatus();
  }

  void FetchPage(WorkerId worker, Result& result) {
    const Member& member = *members_.at(worker);
    result.fetching = true;
    calls_.Start(*member.stub->calls, &proto::Worker::Stub::AsyncFetch, *result.next_page,
                 [this, &member, &result](const grpc::Status& status, proto::FetchReply& page) {
                   result.fetching = false;
                   if (!status.ok()) return Handle(scheduling::QueryAborted{FromGrpcStatus(status, member.name())});
                   result.Receive(*page.mutable_pieces());
                   result.next_page->set_cursor(page.next_cursor());
                   if (page.next_cursor() == 0) result.next_page.reset();
                 });
  }

  Cluster& cluster_;
  Members members_;
  int64_t seen_changes_ = -1;
  const Cancellation& cancellation_;
  const RunRecorder recorder_;
  proto::Task common_;
  scheduling::Scheduler scheduler_;
  std::map<int32_t, StageState> stages_;
  std::map<TaskId, grpc::ClientContext*> running_;
  std::set<WorkerId> holders_;  // Those that may hold output.
  std::map<WorkerId, Result> results_;
  absl::Time next_poll_ = absl::Now() + kProgressInterval;
  std::set<WorkerId> polled_;  // Those that have yet to say how far they are.
  Status failure_;
  CallQueue calls_;
};

}  // namespace

std::unique_ptr<Attempt> Attempt::Make(Cluster& cluster, Members members, const EvalContext& eval,
                                       const Cancellation& cancellation, RunRecorder recorder, bool measure_operators) {
  return std::make_unique<AttemptImpl>(cluster, std::move(members), eval, cancellation, recorder, measure_operators);
}

}  // namespace hearth
