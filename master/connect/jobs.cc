#include "master/connect/jobs.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "master/connect/errors.h"
#include "master/connect/handlers.h"
#include "master/session/session.h"
#include "proto/connect/jobs.pb.h"

namespace hearth::connect {
namespace {

using Report = pb::JobList::Job;

constexpr size_t kEndedJobs = 200;

constexpr ErrorClass kJobNotFound{"JOB_NOT_FOUND", "42704", ErrorKind::kIllegalArgument};
constexpr ErrorClass kJobEnded{"JOB_ALREADY_ENDED", "55000", ErrorKind::kIllegalArgument};

// Stands in for the client of a detached job.
class NoClient final : public Call {
 public:
  void Send(MessagePtr, bool) override {}
  void Finish(const Status&) override {}
  size_t backlog() const override { return 0; }
  bool closed() const override { return false; }
  void Watch(std::function<void()>) override {}
};

}  // namespace

// What is known of a job, during and after its run.
class Jobs::Job {
 public:
  explicit Job(const pb::SubmitJobRequest& request) : id_(request.job_id()) {
    report_.set_id(id_);
    report_.set_name(request.name());
    report_.set_started_micros(absl::ToUnixMicros(started_));
    report_.set_statements(request.statements_size());
  }

  const std::string& id() const { return id_; }
  // Before any other thread knows the job.
  void set_operation(const OperationPtr& operation) { operation_ = operation; }

  bool Cancel() const {
    const OperationPtr operation = operation_.lock();
    return operation && operation->Abort(SqlError(kCancelled, "The job was cancelled."));
  }

  bool running() const {
    const std::lock_guard lock(mutex_);
    return report_.state() == Report::RUNNING;
  }

  Report Describe() const {
    const std::lock_guard lock(mutex_);
    Report report = report_;
    if (report.state() == Report::RUNNING) report.set_elapsed_micros(ElapsedMicros());
    return report;
  }

  void CountStatement() {
    const std::lock_guard lock(mutex_);
    report_.set_finished_statements(report_.finished_statements() + 1);
  }

  // Only the first call counts. A job that has run all its statements has succeeded, whatever came after.
  void End(const Status& outcome, const std::string& error) {
    const std::lock_guard lock(mutex_);
    if (report_.state() != Report::RUNNING) return;
    report_.set_elapsed_micros(ElapsedMicros());
    if (report_.finished_statements() == report_.statements()) return report_.set_state(Report::SUCCEEDED);
    if (HasClass(outcome, kCancelled)) return report_.set_state(Report::CANCELLED);
    report_.set_state(Report::FAILED);
    report_.set_error(error);
  }

 private:
  int64_t ElapsedMicros() const { return absl::ToInt64Microseconds(absl::Now() - started_); }

  const std::string id_;
  const absl::Time started_ = absl::Now();
  std::weak_ptr<Operation> operation_;
  mutable std::mutex mutex_;
  Report report_;
};

// Runs a job's statements one after the other, up to the first that fails.
class Jobs::Script final : public ResponseSource {
 public:
  Script(ClientSessions& sessions, ClientSessionPtr session, pb::SubmitJobRequest request, std::shared_ptr<Job> job)
      : sessions_(sessions), session_(std::move(session)), request_(std::move(request)), job_(std::move(job)) {}

  ~Script() override {
    statement_.reset();
    sessions_.Release({"", request_.session_id()});
    job_->End(SqlError(kCancelled, "The job was cancelled."), "");
  }

  StatusOr<bool> Next(const Cancellation& cancellation, pb::ExecutePlanResponse& response) override {
    const StatusOr<bool> more = Advance(cancellation, response);
    // The history's copy of an error has no secrets in it.
    if (!more.value_or(false)) job_->End(more.status(), query_ ? query_->Snapshot()->error : "");
    return more;
  }

  void DescribeProgress(pb::ExecutePlanResponse& response) const override {
    const std::lock_guard lock(mutex_);
    if (statement_) statement_->DescribeProgress(response);
  }

  Status CheckTime() const override {
    const std::lock_guard lock(mutex_);
    return statement_ ? statement_->CheckTime() : OkStatus();
  }

 private:
  StatusOr<bool> Advance(const Cancellation& cancellation, pb::ExecutePlanResponse& response) try {
    if (!statement_ && next_ == request_.statements_size()) return false;
    if (!statement_) Replace(BeginStatement());
    HEARTH_ASSIGN_OR_RETURN(const bool more, statement_->Next(cancellation, response));
    if (more) return true;
    Replace(nullptr);
    job_->CountStatement();
    response.mutable_result_complete();
    return true;
  } catch (...) {
    return CurrentExceptionToStatus();
  }

  std::unique_ptr<ResponseSource> BeginStatement() {
    pb::ExecutePlanRequest request;
    request.mutable_plan()->set_root(std::move(*request_.mutable_statements(next_++)));
    const Session& session = *session_->session();
    query_ = session.engine().history().Begin(session.id());
    query_->OnCancel([job = job_] { job->Cancel(); });
    return NewExecution(session_, std::move(request), query_);
  }

  void Replace(std::unique_ptr<ResponseSource> statement) {
    const std::lock_guard lock(mutex_);
    statement_.swap(statement);
  }

  ClientSessions& sessions_;
  const ClientSessionPtr session_;
  pb::SubmitJobRequest request_;
  const std::shared_ptr<Job> job_;
  int next_ = 0;
  QueryRecordPtr query_;      // Of the latest statement.
  mutable std::mutex mutex_;  // Held to change `statement_`, or to read it from another thread.
  std::unique_ptr<ResponseSource> statement_;
};

Status Jobs::Start(const ClientSessionPtr& session, pb::SubmitJobRequest request, const CallPtr& call) {
  if (request.job_id().empty()) return SqlError(kInvalidPlan, "The job has no id.");
  const auto job = std::make_shared<Job>(request);
  Operation::Description description{job->id(), request.session_id(), session->server_id()};
  const auto operation = std::make_shared<Operation>(
      std::move(description), std::make_unique<Script>(sessions_, session, std::move(request), job), threads_);
  job->set_operation(operation);
  HEARTH_RETURN_IF_ERROR(Add(job));
  HEARTH_RETURN_IF_ERROR(session->AddOperation(operation));
  return operation->Attach(call ? call : std::make_shared<NoClient>(), std::nullopt);
}

Status Jobs::Add(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::contains(jobs_, job->id(), &Job::id)) {
    return SqlError(kInvalidPlan, "There is already a job {}.", job->id());
  }
  const auto ended = [](const std::shared_ptr<Job>& kept) { return !kept->running(); };
  while (std::ranges::count_if(jobs_, ended) > kEndedJobs) jobs_.erase(std::ranges::find_if(jobs_, ended));
  jobs_.push_back(job);
  return OkStatus();
}

StatusOr<std::shared_ptr<Jobs::Job>> Jobs::Find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(jobs_, id, &Job::id);
  if (found == jobs_.end()) return SqlError(kJobNotFound, "There is no job {}. `hearth jobs` lists them.", id);
  return *found;
}

Status Jobs::List(const pb::JobRequest& request, pb::JobList& list) const {
  if (request.has_job_id()) {
    HEARTH_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(request.job_id()));
    *list.add_jobs() = job->Describe();
    return OkStatus();
  }
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Job>& job : jobs_) *list.add_jobs() = job->Describe();
  return OkStatus();
}

Status Jobs::Cancel(const std::string& id) const {
  HEARTH_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(id));
  if (!job->running()) return SqlError(kJobEnded, "Job {} has already ended.", id);
  job->Cancel();
  return OkStatus();
}

}  // namespace hearth::connect
