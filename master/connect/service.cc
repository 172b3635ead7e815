#include "master/connect/service.h"

#include <unistd.h>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/memory/machine.h"
#include "master/connect/errors.h"
#include "master/connect/handlers.h"
#include "master/connect/jobs.h"
#include "master/connect/request_threads.h"
#include "master/session/session.h"
#include "proto/connect/jobs.pb.h"

namespace hearth::connect {
namespace {

using Requests = std::vector<std::string>;

constexpr int64_t kMaxUploadCallBytes = int64_t{2} << 30;
constexpr absl::Duration kProgressDelay = absl::Milliseconds(500);
constexpr absl::Duration kProgressInterval = absl::Milliseconds(250);

constexpr ErrorClass kOperationNotFound{"INVALID_HANDLE.OPERATION_NOT_FOUND", "HY000", ErrorKind::kExecution};

template <typename Request>
ClientSessions::Key KeyOf(const Request& request) {
  return {request.user_context().user_id(), request.session_id()};
}

Status Reply(Call& call, const google::protobuf::Message& response) {
  call.Send(std::make_shared<const std::string>(response.SerializeAsString()), /*last=*/true);
  return OkStatus();
}

class ServiceImpl final : public Service {
 public:
  ServiceImpl(Engine& engine, SessionManager& manager, std::string token, Timeouts timeouts, int64_t upload_bytes)
      : engine_(engine), timeouts_(timeouts), sessions_(manager, upload_bytes) {
    using Self = ServiceImpl;
    const size_t upload_call_bytes = std::min(kMaxUploadCallBytes, UploadQuota(upload_bytes).bytes_for_a_session());
    transport_ = NewByteService(
        {
            {"/spark.connect.SparkConnectService/ExecutePlan", AtOnce(&Self::Execute)},
            {"/spark.connect.SparkConnectService/ReattachExecute", AtOnce(&Self::Reattach)},
            {"/spark.connect.SparkConnectService/ReleaseExecute", AtOnce(&Self::ReleaseExecute)},
            {"/spark.connect.SparkConnectService/AnalyzePlan", OnThread(&Self::Analyze)},
            {"/spark.connect.SparkConnectService/Config", AtOnce(Unary(Configure))},
            {"/spark.connect.SparkConnectService/Interrupt", AtOnce(Unary(Interrupt))},
            {"/spark.connect.SparkConnectService/ArtifactStatus", AtOnce(Unary(ReportArtifacts))},
            {"/spark.connect.SparkConnectService/AddArtifacts", OnThread(&Self::Upload), upload_call_bytes},
            {"/spark.connect.SparkConnectService/ReleaseSession", OnThread(&Self::ReleaseSession)},
            {"/hearth.Master/Status", OnThread(&Self::ReportCluster)},
            {"/hearth.Master/SubmitJob", OnThread(&Self::SubmitJob)},
            {"/hearth.Master/ListJobs", AtOnce(&Self::ListJobs)},
            {"/hearth.Master/CancelJob", AtOnce(&Self::CancelJob)},
        },
        std::move(token));
    threads_.Run([this] { ExpireUntilStopped(); });
    threads_.Run([this] { SuperviseUntilStopped(); });
  }

  ~ServiceImpl() override { Stop(); }

  grpc::Service* grpc_service() override { return transport_.get(); }

  void Stop() final {
    if (stopped_.HasBeenNotified()) return;
    stopped_.Notify();
    // Views may hold deep plans, so sessions are destroyed on a large stack.
    threads_.Run([closed = sessions_.Stop()] {});
  }

 private:
  // It ends the call, or else returns an error.
  using Handler = std::function<Status(ServiceImpl*, const CallPtr&, const Requests&)>;

  void Serve(const Handler& handler, const CallPtr& call, const Requests& requests) try {
    if (const Status status = handler(this, call, requests); !status.ok()) call->Finish(status);
  } catch (...) {
    call->Finish(CurrentExceptionToStatus());
  }

  decltype(Method::handle) AtOnce(Handler handler) {
    return [this, handler = std::move(handler)](const CallPtr& call, const Requests& requests) {
      Serve(handler, call, requests);
    };
  }

  decltype(Method::handle) OnThread(Handler handler) {
    return [this, handler = std::move(handler)](const CallPtr& call, Requests requests) {
      threads_.Run([this, handler, call, requests = std::move(requests)] { Serve(handler, call, requests); });
    };
  }

  template <typename Request>
  StatusOr<ClientSessionPtr> ParseAndOpen(std::string_view bytes, Request& request) {
    HEARTH_RETURN_IF_ERROR(ParseMessage(bytes, kMaxRequestNesting, request));
    if (request.session_id().empty()) return SqlError(kInvalidPlan, "The request names no session.");
    return sessions_.Open(KeyOf(request), request.client_observed_server_side_session_id());
  }

  template <typename Request, typename Response>
  Status Answer(Call& call, std::string_view bytes,
                absl::FunctionRef<Status(ClientSession&, const Request&, Response&)> answer) {
    Request request;
    HEARTH_ASSIGN_OR_RETURN(const ClientSessionPtr session, ParseAndOpen(bytes, request));
    Response response;
    HEARTH_RETURN_IF_ERROR(answer(*session, request, response));
    response.set_session_id(request.session_id());
    response.set_server_side_session_id(session->server_id());
    return Reply(call, response);
  }

  template <typename Request, typename Response>
  static Handler Unary(Status (*answer)(ClientSession&, const Request&, Response&)) {
    return [answer](ServiceImpl* self, const CallPtr& call, const Requests& requests) {
      return self->Answer<Request, Response>(*call, requests[0], answer);
    };
  }

  // Stops if the client cancels the call or goes away.
  Status Analyze(const CallPtr& call, const Requests& requests) {
    const auto cancellation = std::make_shared<Cancellation>();
    const auto cancel_if_closed = [cancellation, weak = std::weak_ptr(call)] {
      if (const CallPtr watched = weak.lock(); watched && watched->closed()) cancellation->Cancel();
    };
    call->Watch(cancel_if_closed);
    cancel_if_closed();
    return Answer<pb::AnalyzePlanRequest, pb::AnalyzePlanResponse>(
        *call, requests[0], [&](ClientSession& session, const auto& request, auto& response) {
          return AnalyzePlan(session, request, *cancellation, response);
        });
  }

  Status Execute(const CallPtr& call, const Requests& requests) {
    pb::ExecutePlanRequest request;
    HEARTH_ASSIGN_OR_RETURN(const ClientSessionPtr session, ParseAndOpen(requests[0], request));
    Operation::Description description{.id = request.has_operation_id() ? request.operation_id() : NewUuid(),
                                       .session_id = request.session_id(),
                                       .server_session_id = session->server_id(),
                                       .tags = {request.tags().begin(), request.tags().end()}};
    for (const auto& option : request.request_options()) {
      description.reattachable |= option.reattach_options().reattachable();
    }
    const QueryRecordPtr query = engine_.history().Begin(session->session()->id());
    const auto operation =
        std::make_shared<Operation>(std::move(description), NewExecution(session, std::move(request), query), threads_);
    query->OnCancel([weak = std::weak_ptr(operation)] {
      if (const OperationPtr running = weak.lock()) running->Abort(SqlError(kCancelled, "The query was cancelled."));
    });
    HEARTH_RETURN_IF_ERROR(session->AddOperation(operation));
    return operation->Attach(call, std::nullopt);
  }

  Status Reattach(const CallPtr& call, const Requests& requests) {
    pb::ReattachExecuteRequest request;
    HEARTH_ASSIGN_OR_RETURN(const ClientSessionPtr session, ParseAndOpen(requests[0], request));
    const OperationPtr operation = session->FindOperation(request.operation_id());
    if (!operation) return SqlError(kOperationNotFound, "The session has no operation {}.", request.operation_id());
    return operation->Attach(call,
                             request.has_last_response_id() ? std::optional(request.last_response_id()) : std::nullopt);
  }

  // Clients send this from the background, so it may come after its operation or session has gone.
  Status ReleaseExecute(const CallPtr& call, const Requests& requests) {
    pb::ReleaseExecuteRequest request;
    HEARTH_RETURN_IF_ERROR(ParseMessage(requests[0], kMaxRequestNesting, request));
    pb::ReleaseExecuteResponse response;
    response.set_session_id(request.session_id());
    response.set_operation_id(request.operation_id());
    const ClientSessionPtr session = sessions_.Find(KeyOf(request));
    if (!session) return Reply(*call, response);
    session->Touch();
    response.set_server_side_session_id(session->server_id());
    if (request.has_release_all()) {
      if (const OperationPtr operation = session->TakeOperation(request.operation_id())) operation->Abort(released_);
    } else if (const OperationPtr operation = session->FindOperation(request.operation_id())) {
      operation->ReleaseUntil(request.release_until().response_id());
    }
    return Reply(*call, response);
  }

  Status Upload(const CallPtr& call, const Requests& requests) {
    std::vector<pb::AddArtifactsRequest> parts(requests.size());
    HEARTH_ASSIGN_OR_RETURN(const ClientSessionPtr session, ParseAndOpen(requests[0], parts[0]));
    for (size_t i = 1; i < parts.size(); ++i) {
      HEARTH_RETURN_IF_ERROR(ParseMessage(requests[i], kMaxRequestNesting, parts[i]));
    }
    pb::AddArtifactsResponse response;
    HEARTH_RETURN_IF_ERROR(AddArtifacts(*session, parts, response));
    response.set_session_id(parts[0].session_id());
    response.set_server_side_session_id(session->server_id());
    return Reply(*call, response);
  }

  Status ReleaseSession(const CallPtr& call, const Requests& requests) {
    pb::ReleaseSessionRequest request;
    HEARTH_RETURN_IF_ERROR(ParseMessage(requests[0], kMaxRequestNesting, request));
    pb::ReleaseSessionResponse response;
    response.set_session_id(request.session_id());
    if (const ClientSessionPtr session = sessions_.Release(KeyOf(request))) {
      response.set_server_side_session_id(session->server_id());
    }
    return Reply(*call, response);
  }

  Status ReportCluster(const CallPtr& call, const Requests&) {
    pb::ClusterStatus status;
    status.set_master_pid(getpid());
    for (const WorkerInfo& info : engine_.Workers()) {
      pb::ClusterStatus::Worker& worker = *status.add_workers();
      worker.set_id(info.id);
      worker.set_pid(info.pid);
      worker.set_address(info.address);
      worker.set_alive(info.alive);
      worker.set_cores(info.cores);
      worker.set_memory_limit(info.memory_limit);
      worker.set_memory_bytes(info.memory_bytes);
      worker.set_cache_bytes(info.cache_bytes);
      worker.set_running_tasks(info.running_tasks);
    }
    return Reply(*call, status);
  }

  Status SubmitJob(const CallPtr& call, const Requests& requests) {
    pb::SubmitJobRequest request;
    HEARTH_RETURN_IF_ERROR(ParseMessage(requests[0], kMaxRequestNesting, request));
    HEARTH_ASSIGN_OR_RETURN(
        const ClientSessionPtr session,
        sessions_.Open({"", request.session_id()}, request.client_observed_server_side_session_id()));
    if (!request.detached()) return jobs_.Start(session, std::move(request), call);
    HEARTH_RETURN_IF_ERROR(jobs_.Start(session, std::move(request), nullptr));
    return Reply(*call, pb::Empty());
  }

  Status ListJobs(const CallPtr& call, const Requests& requests) {
    pb::JobRequest request;
    HEARTH_RETURN_IF_ERROR(ParseMessage(requests[0], kMaxRequestNesting, request));
    pb::JobList list;
    HEARTH_RETURN_IF_ERROR(jobs_.List(request, list));
    return Reply(*call, list);
  }

  Status CancelJob(const CallPtr& call, const Requests& requests) {
    pb::JobRequest request;
    HEARTH_RETURN_IF_ERROR(ParseMessage(requests[0], kMaxRequestNesting, request));
    HEARTH_RETURN_IF_ERROR(jobs_.Cancel(request.job_id()));
    return Reply(*call, pb::Empty());
  }

  void SuperviseUntilStopped() {
    while (!stopped_.WaitForNotificationWithTimeout(kProgressInterval)) {
      sessions_.Supervise(absl::Now() - kProgressDelay);
    }
  }

  void ExpireUntilStopped() {
    const absl::Duration period = std::min(timeouts_.session, timeouts_.operation) / 4;
    while (!stopped_.WaitForNotificationWithTimeout(period)) {
      sessions_.Expire(timeouts_.session, timeouts_.operation);
    }
  }

  Engine& engine_;
  const Timeouts timeouts_;
  const Status released_ = SqlError(kCancelled, "The client released the operation.");
  ClientSessions sessions_;
  Jobs jobs_{sessions_, threads_};
  std::shared_ptr<grpc::Service> transport_;
  absl::Notification stopped_;
  RequestThreads threads_;  // Last, so that its jobs end before the rest goes.
};

}  // namespace

std::unique_ptr<Service> Service::Create(Engine& engine, SessionManager& sessions, std::string token, Timeouts timeouts,
                                         int64_t upload_bytes) {
  return std::make_unique<ServiceImpl>(engine, sessions, std::move(token), timeouts,
                                       upload_bytes > 0 ? upload_bytes : UsableMemory() / 2);
}

}  // namespace hearth::connect
