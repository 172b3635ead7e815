#include "master/history/history.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "common/rpc/log.h"
#include "master/history/redaction.h"

namespace hearth {
namespace {

constexpr size_t kMaxTextBytes = 16 << 10;
constexpr size_t kMaxErrorBytes = 2 << 10;

std::string DescribeError(const Status& error, bool redacted) {
  const std::string_view message = error.message();
  const bool secret = redacted || SuggestsSecret(message);
  return absl::StrCat("[", DetailsOf(error).name, "] ", secret ? kRedacted : Shorten(message, kMaxErrorBytes));
}

// Without the text, which the console shows for the id.
void LogEnd(const QueryInfo& info) {
  const LogQuery scope(info.id);
  const std::string time = absl::FormatDuration(absl::Trunc(info.elapsed(), absl::Microseconds(100)));
  if (info.state == QueryState::kFinished) return LogInfo("Finished in ", time, ". Rows: ", info.rows, ".");
  LogInfo("Ended after ", time, ": ", info.error);
}

}  // namespace

QueryRecord::QueryRecord(History& history, int64_t id, int64_t session)
    : history_(history),
      id_(id),
      info_(std::make_shared<QueryInfo>(QueryInfo{.id = id, .session = session, .started = absl::Now()})) {}

std::vector<StageProgress> QueryRecord::Progress() const {
  const std::lock_guard lock(mutex_);
  std::vector<StageProgress> stages;
  for (const RunInfo& run : info_->runs) {
    for (const StageInfo& stage : run.stages) {
      stages.push_back(
          {std::ssize(stage.tasks),
           std::ranges::count_if(stage.tasks, [](const auto& task) { return task.started && !task.ended; }),
           std::ranges::count_if(stage.tasks, &TaskInfo::succeeded), stage.Total(&TaskInfo::source_bytes)});
      for (const TaskInfo& task : stage.tasks) {
        stages.back().steps += task.morsels + 1;
        stages.back().finished_steps += task.succeeded ? task.morsels + 1 : task.finished_morsels;
      }
    }
  }
  return stages;
}

QueryInfoPtr QueryRecord::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return std::make_shared<const QueryInfo>(*info_);
}

void QueryRecord::SetText(std::string_view sql) {
  const bool secret = SuggestsSecret(sql);
  std::string text = Shorten(secret ? LeadingWords(sql) : absl::StripAsciiWhitespace(sql), kMaxTextBytes);
  Edit([&](QueryInfo& info) {
    info.redacted |= secret;
    if (info.text.empty()) info.text = std::move(text);
  });
}

void QueryRecord::NameSource(uint64_t source, TableName name) {
  const std::lock_guard lock(mutex_);
  names_.try_emplace(source, std::move(name));
}

TableName QueryRecord::NameOfSource(uint64_t source) const {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find(source);
  return found == names_.end() ? TableName() : found->second;
}

void QueryRecord::Edit(absl::FunctionRef<void(QueryInfo&)> edit) {
  const std::lock_guard lock(mutex_);
  if (!info_->ended) edit(*info_);
}

void QueryRecord::End(const Status& outcome) {
  std::unique_lock lock(mutex_);
  if (info_->ended) return;
  info_->ended = absl::Now();
  info_->state = QueryState::kFinished;
  if (!outcome.ok()) {
    info_->state = HasClass(outcome, kCancelled) ? QueryState::kCancelled : QueryState::kFailed;
    info_->error = DescribeError(outcome, info_->redacted);
  }
  const bool kept = !outcome.ok() || !info_->text.empty() || !info_->runs.empty();
  lock.unlock();
  if (kept) LogEnd(*info_);
  history_.Retire(id_, kept ? info_ : nullptr);
}

void QueryRecord::Discard() {
  Edit([](QueryInfo& info) { info.ended = absl::Now(); });
  history_.Retire(id_, nullptr);
}

void QueryRecord::OnCancel(std::function<void()> cancel) {
  const std::lock_guard lock(mutex_);
  cancel_ = std::move(cancel);
}

void QueryRecord::Cancel() {
  std::unique_lock lock(mutex_);
  const std::function<void()> cancel = cancel_;
  lock.unlock();
  if (cancel) cancel();
}

int64_t History::OpenSession(std::function<SettingValues()> settings) {
  const std::lock_guard lock(mutex_);
  sessions_[next_session_] = {absl::Now(), std::move(settings)};
  return next_session_++;
}

void History::CloseSession(int64_t id) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(id);
}

std::vector<SessionInfo> History::Sessions() const {
  const std::lock_guard lock(mutex_);
  std::vector<SessionInfo> sessions;
  for (const auto& [id, session] : sessions_) {
    sessions.push_back({id, session.started, session.settings()});
    for (auto& [key, value] : sessions.back().settings) value = RedactSetting(key, value);
  }
  return sessions;
}

QueryRecordPtr History::Begin(int64_t session) {
  const std::lock_guard lock(mutex_);
  const int64_t id = next_query_++;
  return running_[id] = std::make_shared<QueryRecord>(*this, id, session);
}

std::vector<QueryInfoPtr> History::Queries() const {
  const std::lock_guard lock(mutex_);
  std::vector<QueryInfoPtr> queries(ended_.begin(), ended_.end());
  for (const auto& [id, record] : running_) queries.push_back(record->Snapshot());
  std::ranges::sort(queries, {}, &QueryInfo::id);
  return queries;
}

bool History::Cancel(int64_t id) {
  std::unique_lock lock(mutex_);
  const auto found = running_.find(id);
  if (found == running_.end()) return false;
  const QueryRecordPtr record = found->second;
  lock.unlock();
  record->Cancel();
  return true;
}

History::Totals History::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void History::Retire(int64_t id, QueryInfoPtr info) {
  const std::lock_guard lock(mutex_);
  running_.erase(id);
  if (!info) return;
  ++totals_.by_state[static_cast<size_t>(info->state)];
  ++totals_.by_cache_use[static_cast<size_t>(info->cache_use())];
  totals_.time += info->elapsed();
  totals_.rows += info->rows;
  totals_.source_bytes += info->Total(&TaskInfo::source_bytes);
  totals_.shuffled_bytes += info->Total(&TaskInfo::shuffled_bytes);
  totals_.spilled_bytes += info->Total(&TaskInfo::spilled_bytes);
  ended_.push_back(std::move(info));
  if (ended_.size() > kEndedQueries) ended_.pop_front();
}

}  // namespace hearth
