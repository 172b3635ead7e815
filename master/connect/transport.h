#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/error.h"

namespace grpc {
class ByteBuffer;
class Service;
}  // namespace grpc

namespace hearth::connect {

// Serialized, and shared between a call and the buffer from which it may be replayed.
using MessagePtr = std::shared_ptr<const std::string>;

// The server's end of one RPC. Thread-safe, and never blocks. Once it is closed, all that it is given is dropped.
class Call {
 public:
  virtual ~Call() = default;
  // With `last`, the call then ends well.
  virtual void Send(MessagePtr message, bool last) = 0;
  // Ends the call after the messages that it was given.
  virtual void Finish(const Status& status) = 0;
  // The bytes that the client has not taken yet.
  virtual size_t backlog() const = 0;
  virtual bool closed() const = 0;
  // `changed` runs, with no lock held, whenever the backlog has shrunk or the client has gone.
  virtual void Watch(std::function<void()> changed) = 0;
};
using CallPtr = std::shared_ptr<Call>;

struct Method {
  const char* path;  // "/package.Service/Method"
  // Runs on one of gRPC's threads, so it must not block. It gets at least one request, and must end the call.
  std::function<void(const CallPtr& call, std::vector<std::string> requests)> handle;
  size_t stream_bytes = 0;  // How much a stream of requests may carry. 0 if there is just one request.
};

// Serves `methods` to callers that carry `token`. Nothing is read from any other.
std::shared_ptr<grpc::Service> NewByteService(std::vector<Method> methods, std::string token);

std::string BytesOf(const grpc::ByteBuffer& buffer);

}  // namespace hearth::connect
