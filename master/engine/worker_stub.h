#pragma once

#include "proto/cluster.grpc.pb.h"

namespace hearth {

// Has a name that headers can declare without including gRPC.
struct WorkerStub {
  std::unique_ptr<proto::Worker::Stub> calls;
};

}  // namespace hearth
