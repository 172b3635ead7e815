#include "client/connection.h"

#include "absl/strings/str_replace.h"
#include "client/terminal.h"
#include "common/arrow/ipc.h"
#include "common/functions/text/dates.h"
#include "master/connect/client_session.h"
#include "master/connect/data_types.h"
#include "master/connect/messages.h"
#include "proto/connect/jobs.pb.h"
#include "proto/connect/relations.pb.h"
#include "proto/connect/service.pb.h"

namespace hearth::client {
namespace {

namespace pb = connect::pb;

constexpr char kConfig[] = "/spark.connect.SparkConnectService/Config";
constexpr char kSubmitJob[] = "/hearth.Master/SubmitJob";
constexpr absl::Duration kLongCall = absl::Seconds(30);
constexpr absl::Duration kShortCall = absl::Seconds(5);

Status ParseResponse(const std::string& bytes, google::protobuf::Message& response) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.SetRecursionLimit(connect::kMaxPlanNesting);
  return response.ParseFromCodedStream(&input) ? OkStatus() : SqlError(kInternalError, "A response is malformed.");
}

Status Discard(const std::string&) { return OkStatus(); }

// Takes the responses of so many statements to a listener.
class ResultReader {
 public:
  ResultReader(ResultListener& listener, size_t statements) : listener_(listener), statements_(statements) {}

  size_t finished() const { return finished_; }

  Status operator()(const std::string& bytes) {
    pb::ExecutePlanResponse response;
    HEARTH_RETURN_IF_ERROR(ParseResponse(bytes, response));
    // The schema comes once, and says more than Arrow's does.
    if (response.has_schema()) {
      HEARTH_ASSIGN_OR_RETURN(const Type row, connect::TypeFromProto(response.schema()));
      schema_ = row.fields();
    }
    if (response.has_arrow_batch()) return DeliverRows(response.arrow_batch().data());
    if (response.has_execution_progress()) DeliverProgress(response.execution_progress());
    if (response.has_result_complete() && finished_ < statements_) {
      HEARTH_RETURN_IF_ERROR(listener_.OnStatementEnd());
      ++finished_;
    }
    return OkStatus();
  }

 private:
  Status DeliverRows(std::string_view bytes) {
    HEARTH_ASSIGN_OR_RETURN(IpcTable table, DecodeIpcStream(bytes));
    if (table.schema.size() != schema_.size()) return SqlError(kInternalError, "The rows do not match their schema.");
    HEARTH_ASSIGN_OR_RETURN(const absl::TimeZone zone,
                            ParseTimeZone(table.time_zone.empty() ? "UTC" : table.time_zone));
    if (table.batches.empty()) table.batches.emplace_back();
    for (const Batch& batch : table.batches) HEARTH_RETURN_IF_ERROR(listener_.OnRows(schema_, batch, zone));
    return OkStatus();
  }

  void DeliverProgress(const pb::ExecutePlanResponse::ExecutionProgress& progress) {
    int64_t done = 0;
    int64_t total = 0;
    for (const auto& stage : progress.stages()) {
      done += stage.num_completed_tasks();
      total += stage.num_tasks();
    }
    listener_.OnProgress(done, total);
  }

  ResultListener& listener_;
  const size_t statements_;
  size_t finished_ = 0;
  Schema schema_;
};

class RowsOnly final : public ResultListener {
 public:
  explicit RowsOnly(const Connection::RowHandler& handle) : handle_(handle) {}
  Status OnRows(const Schema& schema, const Batch& rows, const absl::TimeZone&) override {
    return handle_(schema, rows);
  }

 private:
  const Connection::RowHandler& handle_;
};

}  // namespace

template <typename Request>
Request Connection::NewRequest() const {
  Request request;
  request.set_session_id(session_id_);
  request.set_client_type("hearth/" HEARTH_VERSION);
  if constexpr (requires { request.client_observed_server_side_session_id(); }) {
    if (!server_session_id_.empty()) request.set_client_observed_server_side_session_id(server_session_id_);
  }
  return request;
}

Connection::Connection(std::shared_ptr<grpc::Channel> channel, std::string token, std::string peer)
    : channel_(std::move(channel)), token_(std::move(token)), peer_(std::move(peer)), session_id_(connect::NewUuid()) {}

Connection::~Connection() {
  if (server_session_id_.empty()) return;
  const std::string request = NewRequest<pb::ReleaseSessionRequest>().SerializeAsString();
  Call("/spark.connect.SparkConnectService/ReleaseSession", request, kShortCall, Discard).IgnoreError();
}

Status Connection::Configure(const SettingValues& settings) {
  auto request = NewRequest<pb::ConfigRequest>();
  pb::ConfigRequest::Set& set = *request.mutable_operation()->mutable_set();
  set.set_silent(true);
  for (const auto& [key, value] : settings) {
    pb::KeyValue& pair = *set.add_pairs();
    pair.set_key(key);
    pair.set_value(value);
  }
  pb::ConfigResponse response;
  HEARTH_RETURN_IF_ERROR(Call(kConfig, request.SerializeAsString(), kShortCall,
                              [&](const std::string& bytes) { return ParseResponse(bytes, response); }));
  server_session_id_ = response.server_side_session_id();
  return OkStatus();
}

Status Connection::AddView(const FileTable& table) {
  pb::Command command;
  pb::CreateDataFrameViewCommand& view = *command.mutable_create_dataframe_view();
  view.set_name(absl::StrCat("`", absl::StrReplaceAll(table.name, {{"`", "``"}}), "`"));
  pb::Read::DataSource& source = *view.mutable_input()->mutable_read()->mutable_data_source();
  source.set_format(table.format);
  source.add_paths(table.path);
  for (const auto& [key, value] : table.options) {
    pb::Option& option = *source.add_options();
    option.set_key(key);
    option.set_value(value);
  }
  pb::Plan plan;
  plan.set_command(command.SerializeAsString());
  return ExecutePlan(std::move(plan), Discard);
}

std::string Connection::SerializeSql(std::string_view sql) const {
  pb::Relation relation;
  relation.mutable_sql()->set_query(sql);
  for (const auto& [name, value] : parameters_) {
    pb::NamedExpression& argument = *relation.mutable_sql()->add_named_arguments();
    argument.set_key(name);
    argument.mutable_value()->mutable_literal()->set_string(value);
  }
  return relation.SerializeAsString();
}

Status Connection::Execute(std::string_view sql, ResultListener& listener) {
  if (!IsUtf8(sql)) return SqlError(kBadArgument, "The SQL is not UTF-8.");
  pb::Plan plan;
  plan.set_root(SerializeSql(sql));
  // Spark marks the end only for clients that can reattach.
  HEARTH_RETURN_IF_ERROR(ExecutePlan(std::move(plan), ResultReader(listener, /*statements=*/0)));
  return listener.OnStatementEnd();
}

Status Connection::Execute(std::string_view sql, const RowHandler& handle) {
  RowsOnly listener(handle);
  return Execute(sql, listener);
}

pb::SubmitJobRequest Connection::NewJob(const JobRequest& job) const {
  auto request = NewRequest<pb::SubmitJobRequest>();
  request.set_job_id(job.id);
  request.set_name(job.name);
  for (const std::string_view sql : job.statements) request.add_statements(SerializeSql(sql));
  return request;
}

Status Connection::RunJob(const JobRequest& job, ResultListener& listener, size_t& finished) {
  ResultReader reader(listener, job.statements.size());
  const Status status = Call(kSubmitJob, NewJob(job).SerializeAsString(), absl::InfiniteDuration(), std::ref(reader));
  finished = reader.finished();
  return status;
}

Status Connection::DetachJob(const JobRequest& job) {
  pb::SubmitJobRequest request = NewJob(job);
  request.set_detached(true);
  HEARTH_RETURN_IF_ERROR(Call(kSubmitJob, request.SerializeAsString(), kLongCall, Discard));
  server_session_id_.clear();
  return OkStatus();
}

StatusOr<pb::JobList> Connection::ListJobs(const std::optional<std::string>& id) {
  pb::JobRequest request;
  if (id) request.set_job_id(Printable(*id));
  pb::JobList list;
  HEARTH_RETURN_IF_ERROR(Call("/hearth.Master/ListJobs", request.SerializeAsString(), kLongCall,
                              [&](const std::string& bytes) { return ParseResponse(bytes, list); }));
  return list;
}

Status Connection::CancelJob(const std::string& id) {
  pb::JobRequest request;
  request.set_job_id(Printable(id));
  return Call("/hearth.Master/CancelJob", request.SerializeAsString(), kLongCall, Discard);
}

Status Connection::ExecutePlan(pb::Plan plan, const MessageHandler& handle) {
  auto request = NewRequest<pb::ExecutePlanRequest>();
  *request.mutable_plan() = std::move(plan);
  return Call("/spark.connect.SparkConnectService/ExecutePlan", request.SerializeAsString(), absl::InfiniteDuration(),
              handle);
}

StatusOr<std::vector<WorkerReport>> Connection::Workers() {
  pb::ClusterStatus status;
  HEARTH_RETURN_IF_ERROR(Call("/hearth.Master/Status", "", kLongCall,
                              [&](const std::string& bytes) { return ParseResponse(bytes, status); }));
  std::vector<WorkerReport> workers;
  for (const pb::ClusterStatus::Worker& worker : status.workers()) {
    workers.push_back({worker.id(), worker.pid(), worker.alive(), worker.cores(), worker.memory_limit(),
                       worker.memory_bytes(), worker.cache_bytes(), worker.running_tasks()});
  }
  return workers;
}

}  // namespace hearth::client
