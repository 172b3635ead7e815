// The RPCs that involve no plan: settings, interrupts and uploads.
#include <zlib.h>

#include <algorithm>

#include "master/connect/errors.h"
#include "master/connect/handlers.h"
#include "master/session/session.h"

namespace hearth::connect {
namespace {

void AddPair(pb::ConfigResponse& response, std::string_view key, const std::optional<std::string>& value) {
  pb::KeyValue& pair = *response.add_pairs();
  pair.set_key(key);
  if (value) pair.set_value(*value);
}

Status SetAll(SessionSettings& settings, const pb::ConfigRequest::Set& set, pb::ConfigResponse& response) {
  for (const pb::KeyValue& pair : set.pairs()) {
    if (!pair.has_value()) return SqlError(kInvalidPlan, "The value of {} cannot be null.", pair.key());
    const Status status = settings.Set(pair.key(), pair.value());
    // A session's builder asks for silence, as it passes on static settings too. A bad value is an error even so.
    if (!status.ok() && !(set.silent() && IsStaticSetting(pair.key()))) return status;
    if (const auto warning = MisspeltKeyWarning(pair.key())) response.add_warnings(*warning);
  }
  return OkStatus();
}

Status GetAll(const SessionSettings& settings, const pb::ConfigRequest::Keys& get, pb::ConfigResponse& response) {
  for (const std::string& key : get.keys()) {
    const std::optional<std::string> value = settings.Get(key);
    if (!value) return SqlError(kSettingNotFound, "The SQL config \"{}\" cannot be found.", key);
    AddPair(response, key, value);
  }
  return OkStatus();
}

// The client's default wins over the key's own.
void GetWithDefaults(const SessionSettings& settings, const pb::ConfigRequest::GetWithDefault& get,
                     pb::ConfigResponse& response) {
  const SettingValues assigned = settings.Assigned();
  for (const pb::KeyValue& pair : get.pairs()) {
    const auto found = assigned.find(pair.key());
    const auto fallback = pair.has_value() ? std::optional(pair.value()) : std::nullopt;
    AddPair(response, pair.key(), found == assigned.end() ? fallback : found->second);
  }
}

bool IsInterrupted(const Operation::Description& operation, const pb::InterruptRequest& request) {
  switch (request.interrupt_type()) {
    case pb::InterruptRequest::INTERRUPT_TYPE_TAG:
      return std::ranges::contains(operation.tags, request.operation_tag());
    case pb::InterruptRequest::INTERRUPT_TYPE_OPERATION_ID:
      return operation.id == request.operation_id();
    default:
      return request.interrupt_type() == pb::InterruptRequest::INTERRUPT_TYPE_ALL;
  }
}

struct Upload {
  std::string name;
  std::string bytes;
  size_t expected_bytes = 0;
  bool intact = true;

  void Append(const pb::AddArtifactsRequest::ArtifactChunk& chunk) {
    const std::string& data = chunk.data();
    intact &= crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()) == chunk.crc();
    bytes += data;
  }
};

std::vector<Upload> Assemble(std::span<pb::AddArtifactsRequest> requests) {
  std::vector<Upload> uploads;
  for (pb::AddArtifactsRequest& request : requests) {
    for (const auto& whole : request.batch().artifacts()) {
      uploads.emplace_back(whole.name(), "", whole.data().data().size()).Append(whole.data());
    }
    if (request.has_begin_chunk()) {
      const auto& begin = request.begin_chunk();
      uploads.emplace_back(begin.name(), "", begin.total_bytes()).Append(begin.initial_chunk());
    }
    if (request.has_chunk() && !uploads.empty()) uploads.back().Append(request.chunk());
    request.clear_payload();
  }
  return uploads;
}

}  // namespace

Status Configure(ClientSession& session, const pb::ConfigRequest& request, pb::ConfigResponse& response) {
  SessionSettings& settings = session.session()->settings();
  const pb::ConfigRequest::Operation& operation = request.operation();
  if (operation.has_set()) return SetAll(settings, operation.set(), response);
  if (operation.has_get()) return GetAll(settings, operation.get(), response);
  if (operation.has_get_with_default()) GetWithDefaults(settings, operation.get_with_default(), response);
  if (operation.has_get_all()) {
    const std::string& prefix = operation.get_all().prefix();
    for (const auto& [key, value] : settings.Assigned()) {
      if (key.starts_with(prefix)) AddPair(response, key.substr(prefix.size()), RedactSetting(key, value));
    }
  }
  for (const std::string& key : operation.get_option().keys()) AddPair(response, key, settings.Get(key));
  for (const std::string& key : operation.unset().keys()) HEARTH_RETURN_IF_ERROR(settings.Unset(key));
  for (const std::string& key : operation.is_modifiable().keys()) {
    AddPair(response, key, IsModifiableSetting(key) ? "true" : "false");
  }
  return OkStatus();
}

Status Interrupt(ClientSession& session, const pb::InterruptRequest& request, pb::InterruptResponse& response) {
  for (const OperationPtr& operation : session.Operations()) {
    if (IsInterrupted(operation->description(), request) &&
        operation->Abort(SqlError(kCancelled, "The query was interrupted."))) {
      response.add_interrupted_ids(operation->description().id);
    }
  }
  return OkStatus();
}

Status ReportArtifacts(ClientSession& session, const pb::ArtifactStatusesRequest& request,
                       pb::ArtifactStatusesResponse& response) {
  for (const std::string& name : request.names()) {
    auto& entry = *response.add_statuses();
    entry.set_key(name);
    entry.mutable_value()->set_exists(session.FindArtifact(name) != nullptr);
  }
  return OkStatus();
}

Status AddArtifacts(ClientSession& session, std::span<pb::AddArtifactsRequest> requests,
                    pb::AddArtifactsResponse& response) {
  for (Upload& upload : Assemble(requests)) {
    if (!upload.name.starts_with("cache/")) {
      return SqlError(kUnsupportedFeature, "Hearth runs no client code, so it takes no artifact `{}`.", upload.name);
    }
    auto& summary = *response.add_artifacts();
    summary.set_name(upload.name);
    summary.set_is_crc_successful(upload.intact && upload.bytes.size() == upload.expected_bytes);
    if (summary.is_crc_successful()) HEARTH_RETURN_IF_ERROR(session.PutArtifact(upload.name, std::move(upload.bytes)));
  }
  return OkStatus();
}

}  // namespace hearth::connect
