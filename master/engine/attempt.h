#pragma once

#include "master/engine/cluster.h"

namespace hearth {

// One attempt at a query: performs the scheduler's actions as calls to the workers, on the thread that waits for them.
// Losing a worker fails it with kPeerUnreachable. As a stream it gives the rows of the stage that returns them, once
// that has finished. Destroying it cancels its tasks and frees their outputs.
class Attempt : public StageRunner, public ResultStream {
 public:
  static std::unique_ptr<Attempt> Make(Cluster& cluster, Members members, const EvalContext& eval,
                                       const Cancellation& cancellation, bool measure_operators = false);
};

}  // namespace hearth
