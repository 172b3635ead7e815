#pragma once

#include "master/engine/cluster.h"
#include "master/engine/run_recorder.h"

namespace hearth {

// One attempt at a query: performs the scheduler's actions as calls to the workers, on the thread that waits for them.
// Losing a worker fails it with kPeerUnreachable. As a stream it gives the rows of the stage that returns them, once
// that has finished. Destroying it cancels its tasks and frees their outputs.
class Attempt : public StageRunner, public ResultStream {
 public:
  static std::unique_ptr<Attempt> Make(Cluster& cluster, Members members, const EvalContext& eval,
                                       const Cancellation& cancellation, RunRecorder recorder,
                                       bool measure_operators = false);
  // Records the plan and what it did, once the last stage of `graph` has finished.
  virtual void RecordSuccess(const StageGraph& graph) = 0;
};

}  // namespace hearth
