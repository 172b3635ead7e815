#include "master/connect/transport.h"

#include <grpcpp/impl/server_callback_handlers.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>

#include <deque>
#include <mutex>
#include <optional>

#include "common/rpc/rpc.h"
#include "master/connect/errors.h"

namespace hearth::connect {
namespace {

using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

grpc::ByteBuffer ToBuffer(const MessagePtr& message) {
  const grpc::Slice slice(
      const_cast<char*>(message->data()), message->size(), [](void* owner) { delete static_cast<MessagePtr*>(owner); },
      new MessagePtr(message));
  return {&slice, 1};
}

grpc::Status ToClientStatus(const Status& status) {
  if (status.ok()) return grpc::Status::OK;
  // Never UNAVAILABLE, which clients retry for ten minutes.
  const WireError error = EncodeError(status);
  return {grpc::StatusCode::INTERNAL, error.message, error.details};
}

// On the wire every kind of RPC is a pair of streams, so one reactor serves them all.
class ByteCall final : public Reactor, public Call {
 public:
  static Reactor* Start(const Method& method, const grpc::Status& admission) {
    const auto call = std::make_shared<ByteCall>(method);
    call->self_ = call;
    if (admission.ok()) {
      call->StartRead(&call->incoming_);
    } else {
      call->End(admission);
    }
    return call.get();
  }

  explicit ByteCall(const Method& method) : method_(method) {}

  void Send(MessagePtr message, bool last) override {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    backlog_ += message->size();
    queue_.push_back(std::move(message));
    if (last) ending_ = grpc::Status::OK;
    Advance();
  }

  void Finish(const Status& status) override { End(ToClientStatus(status)); }

  size_t backlog() const override {
    const std::lock_guard lock(mutex_);
    return backlog_;
  }

  bool closed() const override {
    const std::lock_guard lock(mutex_);
    return ending_.has_value();
  }

  void Watch(std::function<void()> changed) override {
    const std::lock_guard lock(mutex_);
    changed_ = std::move(changed);
  }

 private:
  void End(const grpc::Status& status) {
    const std::lock_guard lock(mutex_);
    if (!ending_) ending_ = status;
    Advance();
  }

  void Advance() {
    if (writing_ || finished_) return;
    if (queue_.empty()) {
      finished_ = ending_.has_value();
      if (finished_) Reactor::Finish(*ending_);
      return;
    }
    outgoing_ = ToBuffer(queue_.front());
    writing_ = queue_.front()->size();
    queue_.pop_front();
    finished_ = queue_.empty() && ending_;
    if (finished_) {
      StartWriteAndFinish(&outgoing_, {}, *ending_);
    } else {
      StartWrite(&outgoing_);
    }
  }

  void OnReadDone(bool ok) override {
    try {
      Received(ok);
    } catch (...) {
      Finish(CurrentExceptionToStatus());
    }
  }

  void Received(bool ok) {
    if (ok) {
      received_bytes_ += incoming_.Length() + sizeof(std::string);
      if (method_.stream_bytes > 0 && received_bytes_ > method_.stream_bytes) {
        return Finish(SqlError(
            kLimitExceeded,
            "One upload may carry at most {} MB. Read the rows from files, or raise hearth-master --upload-memory.",
            method_.stream_bytes >> 20));
      }
      requests_.push_back(BytesOf(incoming_));
      incoming_.Clear();
    }
    if (ok && method_.stream_bytes > 0) {
      const std::lock_guard lock(mutex_);
      if (!finished_) StartRead(&incoming_);
      return;
    }
    if (requests_.empty()) return Finish(SqlError(kInvalidPlan, "The call carried no request."));
    method_.handle(self_, std::move(requests_));
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    backlog_ -= *std::exchange(writing_, std::nullopt);
    Proceed(ok, lock);
  }

  void OnCancel() override {
    std::unique_lock lock(mutex_);
    Proceed(false, lock);
  }

  void Proceed(bool client_present, std::unique_lock<std::mutex>& lock) {
    if (!client_present) {
      queue_.clear();
      ending_ = grpc::Status::CANCELLED;
    }
    Advance();
    const std::function<void()> changed = changed_;
    lock.unlock();
    if (changed) changed();
  }

  void OnDone() override {
    const CallPtr last_owner = std::move(self_);
    const std::lock_guard lock(mutex_);
    outgoing_.Clear();
  }

  const Method& method_;
  CallPtr self_;  // Until gRPC is done with the reactor.
  grpc::ByteBuffer incoming_;
  std::vector<std::string> requests_;
  size_t received_bytes_ = 0;

  mutable std::mutex mutex_;
  std::deque<MessagePtr> queue_;
  grpc::ByteBuffer outgoing_;
  std::optional<size_t> writing_;  // The size of the message that is on its way.
  size_t backlog_ = 0;
  std::optional<grpc::Status> ending_;
  bool finished_ = false;
  std::function<void()> changed_;
};

class ByteService final : public grpc::Service {
 public:
  ByteService(std::vector<Method> methods, std::string token) : methods_(std::move(methods)), token_(std::move(token)) {
    namespace internal = grpc::internal;
    int index = 0;
    for (const Method& method : methods_) {
      AddMethod(new internal::RpcServiceMethod(method.path, internal::RpcMethod::BIDI_STREAMING, nullptr));
      MarkMethodRawCallback(index++, new internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
                                         [this, &method](grpc::CallbackServerContext* context) {
                                           return ByteCall::Start(method, CheckClientToken(*context, token_));
                                         }));
    }
  }

 private:
  const std::vector<Method> methods_;
  const std::string token_;
};

}  // namespace

std::string BytesOf(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  buffer.Dump(&slices);
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) bytes.append(slice.begin(), slice.end());
  return bytes;
}

std::shared_ptr<grpc::Service> NewByteService(std::vector<Method> methods, std::string token) {
  return std::make_shared<ByteService>(std::move(methods), std::move(token));
}

}  // namespace hearth::connect
