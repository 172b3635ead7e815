#pragma once

#include <deque>
#include <mutex>

#include "master/connect/client_session.h"
#include "master/connect/transport.h"

namespace spark::connect {
class JobList;
class JobRequest;
class SubmitJobRequest;
}  // namespace spark::connect

namespace hearth::connect {

class RequestThreads;

// Scripts that the master runs by itself, and the latest that have ended. Thread-safe, and never blocks.
class Jobs {
 public:
  Jobs(ClientSessions& sessions, RequestThreads& threads) : sessions_(sessions), threads_(threads) {}

  // The job's responses go to `call`, and it ends with that call. With no call, it runs on and its rows are dropped.
  Status Start(const ClientSessionPtr& session, spark::connect::SubmitJobRequest request, const CallPtr& call);
  // Oldest first.
  Status List(const spark::connect::JobRequest& request, spark::connect::JobList& list) const;
  // The job may take a moment to stop.
  Status Cancel(const std::string& id) const;

 private:
  class Job;
  class Script;

  Status Add(const std::shared_ptr<Job>& job);
  StatusOr<std::shared_ptr<Job>> Find(const std::string& id) const;

  ClientSessions& sessions_;
  RequestThreads& threads_;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<Job>> jobs_;
};

}  // namespace hearth::connect
