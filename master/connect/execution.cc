// ExecutePlan. Each response costs PySpark an RPC of its own, so there are as few as the protocol allows.
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "common/arrow/ipc.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/plan/walk.h"
#include "master/connect/data_types.h"
#include "master/connect/errors.h"
#include "master/connect/handlers.h"
#include "master/connect/translator.h"

namespace hearth::connect {
namespace {

constexpr size_t kResponseBytes = 4 << 20;
constexpr size_t kMaxCheckpointBytes = size_t{1} << 30;

constexpr ErrorClass kTimedOut{"QUERY_TIMEOUT", "57014", ErrorKind::kExecution};

// Regroups a result into batches of about kResponseBytes.
class ResultChunks {
 public:
  ResultChunks() = default;
  explicit ResultChunks(std::unique_ptr<ResultStream> stream) : stream_(std::move(stream)) {}
  explicit ResultChunks(Batch rows) : pending_{std::move(rows)} {}

  // No rows means the end.
  StatusOr<Batch> Next() {
    std::vector<Batch> parts;
    for (size_t bytes = 0; bytes < kResponseBytes / 2;) {
      if (pending_.empty()) HEARTH_RETURN_IF_ERROR(Fetch());
      if (pending_.empty()) break;
      Batch part = std::move(pending_.back());
      pending_.pop_back();
      const size_t part_bytes = FlatBytes(part) + part.rows * part.columns.size() * kWideningBytes;
      if (part_bytes > kResponseBytes && part.rows > 1) {
        const size_t half = part.rows / 2;
        pending_.push_back(Slice(part, half, part.rows - half));
        pending_.push_back(Slice(part, 0, half));
        continue;
      }
      bytes += part_bytes + 1;
      parts.push_back(std::move(part));
    }
    if (parts.size() > 1) return Concatenate(parts);
    return parts.empty() ? Batch{} : std::move(parts[0]);
  }

 private:
  // Arrow's integers are wider than ours.
  static constexpr size_t kWideningBytes = 4;

  Status Fetch() {
    if (!stream_) return OkStatus();
    HEARTH_ASSIGN_OR_RETURN(std::optional<Batch> batch, stream_->Next());
    ended_ = batch ? nullptr : std::move(stream_);
    if (batch) pending_.push_back(*std::move(batch));
    return OkStatus();
  }

  std::unique_ptr<ResultStream> stream_;
  std::unique_ptr<ResultStream> ended_;  // Freed only after the last response has left.
  std::vector<Batch> pending_;           // The next is at the back.
};

class Execution final : public ResponseSource {
 public:
  Execution(ClientSessionPtr session, pb::ExecutePlanRequest message, QueryRecordPtr query)
      : session_(std::move(session)), message_(std::move(message)), query_(std::move(query)) {}
  ~Execution() override { query_->End(SqlError(kCancelled, "The query was cancelled.")); }

  StatusOr<bool> Next(const Cancellation& cancellation, pb::ExecutePlanResponse& response) override try {
    StatusOr<bool> more = Respond(cancellation, response);
    if (const Status in_time = CheckTime(); !in_time.ok() && HasClass(more.status(), kCancelled)) more = in_time;
    timeout_ = 0;  // The time that the client takes to read does not count.
    query_->Edit([&](QueryInfo& query) { query.rows = rows_sent_; });
    if (!more.value_or(false)) query_->End(more.status());
    return more;
  } catch (...) {
    query_->End(CurrentExceptionToStatus());
    throw;
  }

  void DescribeProgress(pb::ExecutePlanResponse& response) const override {
    // A query that waits for its turn has no stage, and so nothing is sent.
    for (const StageProgress& stage : query_->Progress()) {
      pb::ExecutePlanResponse::ExecutionProgress& progress = *response.mutable_execution_progress();
      auto& info = *progress.add_stages();
      info.set_stage_id(progress.stages_size() - 1);
      info.set_num_tasks(stage.steps);
      info.set_num_completed_tasks(stage.finished_steps);
      info.set_input_bytes_read(stage.source_bytes);
      info.set_done(stage.finished_tasks == stage.tasks);
      progress.set_num_inflight_tasks(progress.num_inflight_tasks() + stage.running_tasks);
    }
  }

  Status CheckTime() const override {
    const absl::Duration timeout = absl::Milliseconds(timeout_.load());
    if (timeout == absl::ZeroDuration() || absl::Now() - started_ < timeout) return OkStatus();
    return SqlError(kTimedOut,
                    "The query was cancelled, as it took longer than the {} that hearth.query.timeout allows.",
                    absl::FormatDuration(timeout));
  }

 private:
  StatusOr<bool> Respond(const Cancellation& cancellation, pb::ExecutePlanResponse& response) {
    if (request_) return NextRows(response);
    request_.emplace(session_->session(), cancellation, query_.get());
    timeout_ = request_->settings().query_timeout;
    const pb::Plan plan = std::move(*message_.mutable_plan());
    if (plan.has_command()) return RunCommand(plan.command(), response);
    HEARTH_RETURN_IF_ERROR(StartQuery(plan.root(), response));
    TypeToProto(Type::Struct(schema_), *response.mutable_schema());
    HEARTH_ASSIGN_OR_RETURN(const Batch rows, chunks_.Next());
    return AddRows(rows, response);  // Even if there are none, since clients need one batch.
  }

  IpcOptions ipc_options() const {
    const auto large = session_->session()->settings().Get("spark.sql.execution.arrow.useLargeVarTypes");
    return {request_->settings().time_zone, large && absl::EqualsIgnoreCase(*large, "true")};
  }

  Status StartQuery(std::string_view bytes, pb::ExecutePlanResponse& response) {
    pb::Relation root;
    HEARTH_RETURN_IF_ERROR(ParseMessage(bytes, kMaxPlanNesting, root));
    Translator translator(*request_, *session_);
    HEARTH_ASSIGN_OR_RETURN(const ast::Statement statement, translator.Statement(root));
    HEARTH_RETURN_IF_ERROR(AddMetrics(translator, response));
    const auto* query = statement.As<ast::Query>();
    if (!query) {
      HEARTH_ASSIGN_OR_RETURN(ResultTable table, request_->Execute(statement));
      schema_ = std::move(table.schema);
      chunks_ = ResultChunks(std::move(table.rows));
    } else if (const auto* local = query->relation->As<ast::LocalRelation>()) {
      schema_ = local->schema;
      chunks_ = ResultChunks(local->rows);
    } else {
      HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request_->Analyze(query->relation));
      HEARTH_ASSIGN_OR_RETURN(std::unique_ptr<ResultStream> stream, request_->Run(plan));
      schema_ = SchemaOf(plan->output);
      chunks_ = ResultChunks(std::move(stream));
    }
    return OkStatus();
  }

  StatusOr<bool> NextRows(pb::ExecutePlanResponse& response) {
    HEARTH_ASSIGN_OR_RETURN(const Batch rows, chunks_.Next());
    return rows.rows == 0 ? false : AddRows(rows, response);
  }

  StatusOr<bool> AddRows(const Batch& rows, pb::ExecutePlanResponse& response) {
    pb::ExecutePlanResponse::ArrowBatch& batch = *response.mutable_arrow_batch();
    HEARTH_ASSIGN_OR_RETURN(*batch.mutable_data(), EncodeIpcStream(schema_, rows, ipc_options()));
    batch.set_row_count(static_cast<int64_t>(rows.rows));
    batch.set_start_offset(rows_sent_);
    rows_sent_ += batch.row_count();
    return true;
  }

  StatusOr<bool> RunCommand(std::string_view bytes, pb::ExecutePlanResponse& response) {
    pb::Command command;
    HEARTH_RETURN_IF_ERROR(ParseMessage(bytes, kMaxPlanNesting, command));
    if (command.has_sql_command()) return RunSql(*command.mutable_sql_command(), response);
    if (command.has_checkpoint_command()) return Checkpoint(command.checkpoint_command(), response);
    if (command.has_remove_cached_remote_relation_command()) {
      session_->PutRelation(command.remove_cached_remote_relation_command().relation().relation_id(), nullptr);
      return false;
    }
    Translator translator(*request_, *session_);
    HEARTH_ASSIGN_OR_RETURN(ast::StatementNode node, translator.Command(command));
    if (!command.has_create_dataframe_view()) HEARTH_RETURN_IF_ERROR(AddMetrics(translator, response));
    HEARTH_RETURN_IF_ERROR(request_->Execute({std::move(node)}).status());
    return false;
  }

  // Each observation is a query of its own, run before the action, which may overwrite what it reads.
  Status AddMetrics(const Translator& translator, pb::ExecutePlanResponse& response) {
    for (const Translator::Observation& observation : translator.observations()) {
      HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request_->Analyze(observation.metrics));
      if (!IsDeterministic(plan)) return SqlError(kUnsupportedFeature, "Hearth cannot observe() random values.");
      HEARTH_ASSIGN_OR_RETURN(const ResultTable table, request_->Collect(plan));
      if (table.rows.rows != 1) return SqlError(kInvalidPlan, "observe() takes only aggregates.");
      pb::ExecutePlanResponse::ObservedMetrics& metrics = *response.add_observed_metrics();
      metrics.set_name(observation.name);
      metrics.set_plan_id(observation.plan_id);
      for (size_t i = 0; i < table.schema.size(); ++i) {
        pb::Expression::Literal literal;
        HEARTH_RETURN_IF_ERROR(LiteralToProto(table.schema[i].type, table.rows.columns[i]->ValueAt(0), literal));
        metrics.add_keys(table.schema[i].name);
        metrics.add_values(literal.SerializeAsString());
      }
    }
    return OkStatus();
  }

  // A query is only checked, and its relation handed back. A command runs, and its output is the relation.
  StatusOr<bool> RunSql(pb::SqlCommand& command, pb::ExecutePlanResponse& response) {
    pb::Relation& relation = *command.mutable_input();
    if (!command.sql().empty()) {
      pb::SQL& sql = *relation.mutable_sql();
      sql.set_query(command.sql());
      sql.mutable_named_arguments()->Swap(command.mutable_named_arguments());
      sql.mutable_pos_arguments()->Swap(command.mutable_pos_arguments());
    }
    pb::Relation unnamed = relation;  // Checking a query is no use of its frame.
    unnamed.clear_common();
    HEARTH_ASSIGN_OR_RETURN(const ast::Statement statement, Translator(*request_, *session_).Statement(unnamed));
    if (const auto* query = statement.As<ast::Query>()) {
      HEARTH_RETURN_IF_ERROR(request_->Analyze(query->relation).status());
      query_->Discard();
      // Given no result, PySpark goes on with the relation that it sent.
      if (message_.client_type().contains("_SPARK_CONNECT_PYTHON")) return false;
    } else {
      HEARTH_ASSIGN_OR_RETURN(const ResultTable table, request_->Execute(statement));
      relation.Clear();
      HEARTH_ASSIGN_OR_RETURN(*relation.mutable_local_relation()->mutable_data(),
                              EncodeIpcStream(table.schema, table.rows, ipc_options()));
    }
    response.mutable_sql_command_result()->set_relation(relation.SerializeAsString());
    return true;
  }

  // The rows are kept on the master, so that nothing can make them change.
  StatusOr<bool> Checkpoint(const pb::CheckpointCommand& command, pb::ExecutePlanResponse& response) {
    HEARTH_RETURN_IF_ERROR(StartQuery(command.relation().SerializeAsString(), response));
    std::vector<Batch> parts = {BatchFromRows(schema_, {})};
    size_t bytes = 0;
    do {
      HEARTH_ASSIGN_OR_RETURN(Batch part, chunks_.Next());
      if (part.rows == 0) break;
      bytes += FlatBytes(parts.emplace_back(std::move(part)));
    } while (bytes <= kMaxCheckpointBytes);
    if (bytes > kMaxCheckpointBytes) {
      return SqlError(kLimitExceeded, "A checkpoint holds at most 1 GB. Use cache(), or write the rows to a table.");
    }
    pb::RemoteRelationHolder result;
    result.mutable_relation()->set_relation_id(NewUuid());
    HEARTH_ASSIGN_OR_RETURN(ast::RelationPtr rows,
                            session_->quota().Count(RelationOf({schema_, Concatenate(parts)}), bytes));
    session_->PutRelation(result.relation().relation_id(), std::move(rows));
    response.set_checkpoint_command_result(result.SerializeAsString());
    return true;
  }

  const ClientSessionPtr session_;
  pb::ExecutePlanRequest message_;
  const QueryRecordPtr query_;
  const absl::Time started_ = absl::Now();
  std::atomic<Milliseconds> timeout_ = 0;
  std::optional<Request> request_;
  Schema schema_;
  ResultChunks chunks_;
  int64_t rows_sent_ = 0;
};

}  // namespace

std::unique_ptr<ResponseSource> NewExecution(ClientSessionPtr session, pb::ExecutePlanRequest request,
                                             QueryRecordPtr query) {
  return std::make_unique<Execution>(std::move(session), std::move(request), std::move(query));
}

}  // namespace hearth::connect
