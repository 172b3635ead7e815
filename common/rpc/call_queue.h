#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_unary_call.h>

#include <functional>
#include <list>

#include "common/rpc/rpc.h"

namespace hearth {

// Unary calls that are in flight at once, and whose replies one thread handles in turn. Not thread-safe.
class CallQueue {
 public:
  explicit CallQueue(std::string_view token) : token_(token) {}
  // Cancels the calls that remain, and does not run their handlers.
  ~CallQueue();

  // `on_reply(status, reply)` runs within RunOne. The result can cancel the call until then.
  template <typename Stub, typename Request, typename Reply, typename Handler>
  grpc::ClientContext& Start(Stub& stub,
                             std::unique_ptr<grpc::ClientAsyncResponseReader<Reply>> (Stub::*method)(
                                 grpc::ClientContext*, const Request&, grpc::CompletionQueue*),
                             const Request& request, Handler on_reply) {
    Call& call = calls_.emplace_back();
    AddToken(call.context, token_);
    auto reply = std::make_shared<Reply>();
    call.on_reply = [reply, on_reply = std::move(on_reply)](const grpc::Status& status) { on_reply(status, *reply); };
    (stub.*method)(&call.context, request, &queue_)->Finish(reply.get(), &call.status, &call);
    return call.context;
  }

  // Handles one reply as soon as it comes, or returns after a short while, so that the caller can notice a
  // cancellation.
  void RunOne();
  bool idle() const { return calls_.empty(); }

 private:
  struct Call {
    grpc::ClientContext context;
    grpc::Status status;
    std::function<void(const grpc::Status&)> on_reply;
  };

  const std::string token_;
  grpc::CompletionQueue queue_;
  std::list<Call> calls_;
};

}  // namespace hearth
