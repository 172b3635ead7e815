#pragma once

#include "client/sql_command.h"

// hearth submit, jobs and cancel. They use the master at `remote`, or else the cluster of `state_dir`, and return the
// exit code.
namespace hearth::client {

StatusOr<std::unique_ptr<Connection>> ConnectToCluster(const SqlOptions& options);

StatusOr<int> SubmitJob(const SqlOptions& options, bool detach);
// All jobs, or one. With `wait`, first waits for that one to end, and gives 1 unless it succeeded.
StatusOr<int> ListJobs(const SqlOptions& options, const std::optional<std::string>& id, bool wait);
// Returns when the job has stopped.
StatusOr<int> CancelJob(const SqlOptions& options, const std::string& id);

}  // namespace hearth::client
