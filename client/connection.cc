#include "client/connection.h"

#include "absl/strings/str_replace.h"
#include "client/terminal.h"
#include "common/arrow/ipc.h"
#include "common/functions/text/dates.h"
#include "master/connect/client_session.h"
#include "master/connect/data_types.h"
#include "master/connect/messages.h"
#include "proto/connect/relations.pb.h"
#include "proto/connect/service.pb.h"

namespace hearth::client {
namespace {

namespace pb = connect::pb;

constexpr char kConfig[] = "/spark.connect.SparkConnectService/Config";
constexpr absl::Duration kShortCall = absl::Seconds(5);

Status ParseResponse(const std::string& bytes, google::protobuf::Message& response) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.SetRecursionLimit(connect::kMaxPlanNesting);
  return response.ParseFromCodedStream(&input) ? OkStatus() : SqlError(kInternalError, "A response is malformed.");
}

Status Discard(const std::string&) { return OkStatus(); }

// The schema comes once, and says more than Arrow's does.
Status DeliverRows(const pb::ExecutePlanResponse& response, Schema& schema, const Connection::RowHandler& handle) {
  if (response.has_schema()) {
    HEARTH_ASSIGN_OR_RETURN(const Type row, connect::TypeFromProto(response.schema()));
    schema = row.fields();
  }
  if (!response.has_arrow_batch()) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(IpcTable table, DecodeIpcStream(response.arrow_batch().data()));
  if (table.schema.size() != schema.size()) return SqlError(kInternalError, "The rows do not match their schema.");
  if (table.batches.empty()) table.batches.emplace_back();
  for (const Batch& batch : table.batches) HEARTH_RETURN_IF_ERROR(handle(schema, batch));
  return OkStatus();
}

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

StatusOr<absl::TimeZone> Connection::TimeZone() {
  auto request = NewRequest<pb::ConfigRequest>();
  request.mutable_operation()->mutable_get()->add_keys("spark.sql.session.timeZone");
  pb::ConfigResponse response;
  HEARTH_RETURN_IF_ERROR(Call(kConfig, request.SerializeAsString(), absl::InfiniteDuration(),
                              [&](const std::string& bytes) { return ParseResponse(bytes, response); }));
  if (response.pairs().empty()) return SqlError(kInternalError, "The master did not give its time zone.");
  return ParseTimeZone(response.pairs(0).value());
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

Status Connection::Execute(std::string_view sql, const RowHandler& handle) {
  if (!IsUtf8(sql)) return SqlError(kBadArgument, "The SQL is not UTF-8.");
  pb::Relation relation;
  relation.mutable_sql()->set_query(sql);
  pb::Plan plan;
  plan.set_root(relation.SerializeAsString());
  Schema schema;
  return ExecutePlan(std::move(plan), [&](const std::string& bytes) {
    pb::ExecutePlanResponse response;
    HEARTH_RETURN_IF_ERROR(ParseResponse(bytes, response));
    return DeliverRows(response, schema, handle);
  });
}

Status Connection::ExecutePlan(pb::Plan plan, const MessageHandler& handle) {
  auto request = NewRequest<pb::ExecutePlanRequest>();
  *request.mutable_plan() = std::move(plan);
  return Call("/spark.connect.SparkConnectService/ExecutePlan", request.SerializeAsString(), absl::InfiniteDuration(),
              handle);
}

StatusOr<std::vector<WorkerReport>> Connection::Workers() {
  pb::ClusterStatus status;
  HEARTH_RETURN_IF_ERROR(Call("/hearth.Master/Status", "", absl::Seconds(30),
                              [&](const std::string& bytes) { return ParseResponse(bytes, status); }));
  std::vector<WorkerReport> workers;
  for (const pb::ClusterStatus::Worker& worker : status.workers()) {
    workers.push_back({worker.id(), worker.pid(), worker.alive(), worker.cores(), worker.memory_limit(),
                       worker.memory_bytes(), worker.cache_bytes(), worker.running_tasks()});
  }
  return workers;
}

}  // namespace hearth::client
