#include "common/rpc/health.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/impl/client_unary_call.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>

#include "common/rpc/rpc.h"

namespace hearth {
namespace {

namespace internal = grpc::internal;
using google::protobuf::BoolValue;
using google::protobuf::Empty;
using google::protobuf::MessageLite;

constexpr char kMethod[] = "/hearth.Health/IsReady";
constexpr std::chrono::seconds kTimeout(3);

class HealthService final : public grpc::Service {
 public:
  HealthService(std::string token, const std::atomic<bool>& ready) : token_(std::move(token)), ready_(ready) {
    using Handler = internal::RpcMethodHandler<HealthService, Empty, BoolValue, MessageLite, MessageLite>;
    AddMethod(new internal::RpcServiceMethod(kMethod, internal::RpcMethod::NORMAL_RPC,
                                             new Handler(&HealthService::IsReady, this)));
  }

 private:
  grpc::Status IsReady(grpc::ServerContext* call, const Empty*, BoolValue* reply) {
    reply->set_value(ready_);
    return CheckToken(*call, token_);
  }

  const std::string token_;
  const std::atomic<bool>& ready_;
};

}  // namespace

std::shared_ptr<grpc::Service> NewHealthService(std::string token, const std::atomic<bool>& ready) {
  return std::make_shared<HealthService>(std::move(token), ready);
}

StatusOr<bool> AskIfReady(const std::string& address, const RpcSecurity& security) {
  const std::shared_ptr<grpc::Channel> channel = OpenChannel(address, security);
  grpc::ClientContext call;
  AddToken(call, security.token);
  call.set_deadline(std::chrono::system_clock::now() + kTimeout);
  BoolValue reply;
  const grpc::Status status = internal::BlockingUnaryCall<Empty, BoolValue, MessageLite, MessageLite>(
      channel.get(), internal::RpcMethod(kMethod, internal::RpcMethod::NORMAL_RPC), &call, Empty(), &reply);
  HEARTH_RETURN_IF_ERROR(FromGrpcStatus(status, "the daemon at " + address));
  return reply.value();
}

}  // namespace hearth
