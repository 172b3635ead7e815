#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "absl/time/time.h"
#include "common/base/cancellation.h"
#include "master/connect/transport.h"

namespace spark::connect {
class ExecutePlanResponse;
}

namespace hearth::connect {

class RequestThreads;

// Makes an operation's responses. It is used and destroyed on request threads, by one at a time.
class ResponseSource {
 public:
  virtual ~ResponseSource() = default;
  // Blocks, and fills in the content of `response`. False at the end. `cancellation` outlives the source.
  virtual StatusOr<bool> Next(const Cancellation& cancellation, spark::connect::ExecutePlanResponse& response) = 0;
  // These may be called from any thread, even during Next, and do not block.
  virtual void DescribeProgress(spark::connect::ExecutePlanResponse& response) const = 0;
  // An error if the statement in hand has taken longer than it may.
  virtual Status CheckTime() const = 0;
};

// One ExecutePlan. It outlives the call that began it, and keeps its latest responses for a client that reattaches.
// It holds a thread only while the client is ready for more. Thread-safe, and never blocks.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  struct Description {
    std::string id;
    std::string session_id;
    std::string server_session_id;
    std::vector<std::string> tags;
    bool reattachable = false;  // Otherwise it ends with its call.
  };

  Operation(Description description, std::unique_ptr<ResponseSource> source, RequestThreads& threads);

  const Description& description() const { return description_; }
  // Sends `call` all that follows the response `after`, or everything, and takes over from any earlier call.
  Status Attach(const CallPtr& call, const std::optional<std::string>& after);
  void ReleaseUntil(std::string_view response_id);
  // Aborts work that is over its time limit. Otherwise tells the client how far it has come, if that has had no
  // response since `cutoff`.
  void Supervise(absl::Time cutoff);
  // Frees all that it holds, and fails its present and later calls with `reason`. False if it had already ended.
  bool Abort(const Status& reason);
  // Since when no client has been attached; the infinite future while one is.
  absl::Time detached_since() const;
  // Since when its responses have waited for a client that does not take them; otherwise the infinite future.
  absl::Time stalled_since() const;
  bool running() const;
  // Whether no client can want anything more of it.
  bool spent() const;

 private:
  struct Step {
    MessagePtr message;
    std::optional<Status> outcome;
  };

  void OnCallChanged();
  void Produce();
  Step NextStep(int64_t number);
  MessagePtr Serialize(spark::connect::ExecutePlanResponse& response, int64_t number) const;
  // These need the mutex.
  bool AbortLocked(const Status& reason);
  bool ClientWantsMore() const;
  void StartProducing();
  void Publish(Step step);
  void DropOldest();
  int64_t next_number() const { return first_number_ + static_cast<int64_t>(replay_.size()); }

  const Description description_;
  RequestThreads& threads_;
  Cancellation cancellation_;
  std::unique_ptr<ResponseSource> source_;  // Belongs to the thread that set `producing_`.

  mutable std::mutex mutex_;
  bool producing_ = false;
  std::deque<MessagePtr> replay_;
  int64_t first_number_ = 0;  // Of replay_.front(). A response's id is its number.
  size_t replay_bytes_ = 0;
  std::optional<Status> outcome_;
  CallPtr call_;
  absl::Time last_response_;  // Or when the call attached.
  absl::Time detached_since_ = absl::InfiniteFuture();
};

}  // namespace hearth::connect
