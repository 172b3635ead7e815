#include "master/connect/operation.h"

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "master/connect/messages.h"
#include "master/connect/request_threads.h"
#include "proto/connect/service.pb.h"

namespace hearth::connect {
namespace {

constexpr size_t kMaxBacklogBytes = 4 << 20;
// Covers the backlog and what sockets may have swallowed when a connection breaks.
constexpr size_t kMaxReplayBytes = 32 << 20;
constexpr size_t kMinReplayMessages = 2;

constexpr ErrorClass kPositionGone{"INVALID_CURSOR.POSITION_NOT_AVAILABLE", "HY109", ErrorKind::kExecution};
constexpr ErrorClass kPositionUnknown{"INVALID_CURSOR.POSITION_NOT_FOUND", "HY109", ErrorKind::kExecution};
constexpr ErrorClass kDisconnected{"INVALID_CURSOR.DISCONNECTED", "HY109", ErrorKind::kExecution};

}  // namespace

Operation::Operation(Description description, std::unique_ptr<ResponseSource> source, RequestThreads& threads)
    : description_(std::move(description)), threads_(threads), source_(std::move(source)) {}

Status Operation::Attach(const CallPtr& call, const std::optional<std::string>& after) {
  const std::lock_guard lock(mutex_);
  if (cancellation_.cancelled()) return *outcome_;
  int64_t last = -1;
  if (after && (!absl::SimpleAtoi(*after, &last) || last < -1 || last >= next_number())) {
    return SqlError(kPositionUnknown, "The operation sent no response with the id {}.", *after);
  }
  if (last + 1 < first_number_) {
    return SqlError(kPositionGone, "The responses that were missed are no longer kept. Run the query again.");
  }
  if (call_) call_->Finish(SqlError(kDisconnected, "Another call has attached to the operation."));
  call_ = call;
  last_response_ = absl::Now();
  detached_since_ = absl::InfiniteFuture();
  call->Watch([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->OnCallChanged();
  });
  for (size_t i = last + 1 - first_number_; i < replay_.size(); ++i) call->Send(replay_[i], false);
  if (outcome_) call->Finish(*outcome_);
  if (call->closed()) detached_since_ = absl::Now();
  if (!outcome_) StartProducing();
  return OkStatus();
}

void Operation::ReleaseUntil(std::string_view response_id) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(response_id, &number)) return;
  const std::lock_guard lock(mutex_);
  while (!replay_.empty() && first_number_ <= number) DropOldest();
}

void Operation::Supervise(absl::Time cutoff) {
  const std::lock_guard lock(mutex_);
  if (outcome_ || !call_) return;
  if (const Status in_time = source_->CheckTime(); !in_time.ok()) AbortLocked(in_time);
  if (outcome_ || call_->backlog() > 0 || last_response_ > cutoff) return;
  pb::ExecutePlanResponse response;
  source_->DescribeProgress(response);
  if (!response.has_execution_progress()) {
    last_response_ = absl::Now();  // Waiting for a turn does not make a query one that is worth reporting on.
    return;
  }
  // It is never replayed, so it repeats the id of the response before it: -1 if there is none.
  call_->Send(Serialize(response, next_number() - 1), /*last=*/false);
}

bool Operation::Abort(const Status& reason) {
  const std::lock_guard lock(mutex_);
  return AbortLocked(reason);
}

bool Operation::AbortLocked(const Status& reason) {
  const bool running = !outcome_;
  outcome_ = reason;
  cancellation_.Cancel();
  while (!replay_.empty()) DropOldest();
  if (call_) call_->Finish(reason);
  detached_since_ = std::min(detached_since_, absl::Now());
  if (running) StartProducing();  // To destroy the source.
  return running;
}

absl::Time Operation::detached_since() const {
  const std::lock_guard lock(mutex_);
  return detached_since_;
}

absl::Time Operation::stalled_since() const {
  const std::lock_guard lock(mutex_);
  return outcome_ || producing_ || !call_ || call_->closed() ? absl::InfiniteFuture() : last_response_;
}

bool Operation::running() const {
  const std::lock_guard lock(mutex_);
  return !outcome_;
}

bool Operation::spent() const {
  const std::lock_guard lock(mutex_);
  return outcome_ && !description_.reattachable;
}

void Operation::OnCallChanged() {
  const std::lock_guard lock(mutex_);
  if (outcome_) return;
  if (ClientWantsMore()) StartProducing();
  if (!call_->closed()) return;
  detached_since_ = std::min(detached_since_, absl::Now());
  if (!description_.reattachable) AbortLocked(SqlError(kCancelled, "The client went away."));
}

bool Operation::ClientWantsMore() const { return !call_->closed() && call_->backlog() < kMaxBacklogBytes; }

void Operation::StartProducing() {
  if (!std::exchange(producing_, true)) threads_.Run([self = shared_from_this()] { self->Produce(); });
}

void Operation::Produce() {
  std::unique_lock lock(mutex_);
  while (!outcome_ && ClientWantsMore()) {
    const int64_t number = next_number();
    lock.unlock();
    Step step = NextStep(number);
    lock.lock();
    if (!outcome_) Publish(std::move(step));
  }
  producing_ = outcome_.has_value();
  if (!outcome_) return;
  lock.unlock();
  source_.reset();
}

Operation::Step Operation::NextStep(int64_t number) try {
  pb::ExecutePlanResponse response;
  const StatusOr<bool> more = source_->Next(cancellation_, response);
  if (!more.ok()) return {nullptr, more.status()};
  if (!*more) response.mutable_result_complete();
  return {Serialize(response, number), *more ? std::nullopt : std::optional(OkStatus())};
} catch (...) {
  return {nullptr, CurrentExceptionToStatus()};
}

MessagePtr Operation::Serialize(pb::ExecutePlanResponse& response, int64_t number) const {
  response.set_session_id(description_.session_id);
  response.set_server_side_session_id(description_.server_session_id);
  response.set_operation_id(description_.id);
  response.set_response_id(absl::StrCat(number));
  return std::make_shared<const std::string>(response.SerializeAsString());
}

void Operation::Publish(Step step) {
  last_response_ = absl::Now();
  outcome_ = std::move(step.outcome);
  if (outcome_) detached_since_ = std::min(detached_since_, absl::Now());
  if (!step.message) return call_->Finish(*outcome_);
  call_->Send(step.message, /*last=*/outcome_.has_value());
  replay_bytes_ += step.message->size();
  replay_.push_back(std::move(step.message));
  if (!description_.reattachable) DropOldest();
  while (replay_bytes_ > kMaxReplayBytes && replay_.size() > kMinReplayMessages) DropOldest();
}

void Operation::DropOldest() {
  replay_bytes_ -= replay_.front()->size();
  replay_.pop_front();
  ++first_number_;
}

}  // namespace hearth::connect
