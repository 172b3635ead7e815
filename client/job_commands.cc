#include "client/job_commands.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/cluster.h"
#include "client/interrupts.h"
#include "client/script.h"
#include "client/statement.h"
#include "client/terminal.h"
#include "common/column/builder.h"
#include "common/rpc/security.h"
#include "master/daemon/local_files.h"
#include "proto/connect/jobs.pb.h"

namespace hearth::client {
namespace {

using Job = spark::connect::JobList::Job;

constexpr size_t kIdLength = 8;
constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

StatusOr<spark::connect::JobList> AwaitEnd(Connection& connection, const std::string& id) {
  for (;; absl::SleepFor(kPollInterval)) {
    HEARTH_ASSIGN_OR_RETURN(spark::connect::JobList list, connection.ListJobs(id));
    if (list.jobs_size() != 1) return SqlError(kInternalError, "The master did not describe the job.");
    if (list.jobs(0).state() != Job::RUNNING) return list;
  }
}

Status PrintJobs(const spark::connect::JobList& list, OutputFormat format) {
  const Schema schema = {{"id", TypeId::kString},         {"name", TypeId::kString},         {"state", TypeId::kString},
                         {"started", TypeId::kTimestamp}, {"seconds", Type::Decimal(12, 1)}, {"done", TypeId::kLong},
                         {"statements", TypeId::kLong},   {"error", TypeId::kString}};
  std::vector<std::vector<Value>> rows;
  for (const Job& job : list.jobs()) {
    rows.push_back({Value::Text(job.id()), Value::Text(job.name()),
                    Value::Text(absl::AsciiStrToLower(Job::State_Name(job.state()))),
                    Value::Integer(job.started_micros() / 1'000'000 * 1'000'000),
                    Value::Integer(job.elapsed_micros() / 100'000), Value::Integer(job.finished_statements()),
                    Value::Integer(job.statements()), Value::Text(job.error())});
  }
  const std::unique_ptr<ResultPrinter> printer = NewResultPrinter(format, schema, absl::LocalTimeZone());
  std::string text;
  printer->Append(BatchFromRows(schema, rows), text);
  printer->Finish(text);
  return WriteOutput(text);
}

int RunAttached(Connection& connection, const JobRequest& job, const Script& script, OutputFormat format) {
  const Interrupts interrupts([&connection] { connection.Cancel(); });
  PrintNote(absl::StrCat("Running job ", job.id, "."));
  StatementDisplay display(format);
  size_t finished = 0;
  const Status status = connection.RunJob(job, display, finished);
  if (!status.ok()) display.ShowFailure(status, finished < job.statements.size() ? job.statements[finished] : "");
  return script.ExitCode(status, finished);
}

}  // namespace

StatusOr<std::unique_ptr<Connection>> ConnectToCluster(const SqlOptions& options) {
  if (!options.remote.empty()) return Connection::Open(options.remote);
  HEARTH_ASSIGN_OR_RETURN(const std::string url,
                          ClusterUrl(options.state_dir.empty() ? DefaultStateFolder() : options.state_dir));
  return Connection::Open(url);
}

StatusOr<int> SubmitJob(const SqlOptions& options, bool detach) {
  HEARTH_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(options.file));
  if (!IsUtf8(text)) return SqlError(kBadArgument, "{} is not UTF-8.", options.file);
  HEARTH_ASSIGN_OR_RETURN(const SettingValues settings, CollectSettings(options.properties_file, options.settings));
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, ConnectToCluster(options));
  HEARTH_RETURN_IF_ERROR(connection->Configure(settings));
  HEARTH_RETURN_IF_ERROR(AddTablesAndParameters(options, *connection));
  const Script script(text, options.file);
  const JobRequest job{NewToken().substr(0, kIdLength), Printable(options.file), script.statements()};
  if (!detach) return RunAttached(*connection, job, script, options.format);
  HEARTH_RETURN_IF_ERROR(connection->DetachJob(job));
  HEARTH_RETURN_IF_ERROR(WriteOutput(job.id + "\n"));
  return 0;
}

StatusOr<int> ListJobs(const SqlOptions& options, const std::optional<std::string>& id, bool wait) {
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, ConnectToCluster(options));
  HEARTH_ASSIGN_OR_RETURN(const auto list, wait ? AwaitEnd(*connection, id.value_or("")) : connection->ListJobs(id));
  HEARTH_RETURN_IF_ERROR(PrintJobs(list, options.format));
  return wait && list.jobs(0).state() != Job::SUCCEEDED ? 1 : 0;
}

StatusOr<int> CancelJob(const SqlOptions& options, const std::string& id) {
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, ConnectToCluster(options));
  HEARTH_RETURN_IF_ERROR(connection->CancelJob(id));
  HEARTH_ASSIGN_OR_RETURN(const auto list, AwaitEnd(*connection, id));
  const Job& job = list.jobs(0);
  if (job.state() != Job::CANCELLED) return SqlError(kBadArgument, "Job {} ended before it could be cancelled.", id);
  PrintNote(absl::StrCat("Cancelled job ", id, " after ", job.finished_statements(), " of its ", job.statements(),
                         job.statements() == 1 ? " statement." : " statements."));
  return 0;
}

}  // namespace hearth::client
