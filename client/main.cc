// The hearth command: its flags, and what each subcommand runs.
#include <CLI/CLI.hpp>
#include <csignal>

#include "client/advise.h"
#include "client/cluster.h"
#include "client/job_commands.h"
#include "client/secrets.h"
#include "client/sql_command.h"
#include "client/terminal.h"
#include "common/base/bundled_files.h"
#include "common/rpc/log.h"
#include "master/daemon/local_files.h"

namespace hearth::client {
namespace {

constexpr int kUsageError = 2;

constexpr char kExamples[] = R"help(Examples:
  hearth sql --table sales=sales.csv -e "SELECT count(*) FROM sales"
  hearth cluster start --workers 2
  hearth sql --remote "$(hearth cluster url)" -f report.sql
  hearth submit nightly.sql --param day=2025-01-31 --detach

Exit codes: 0 done, 1 failed, 2 wrong flags, 130 interrupted.)help";

constexpr char kSqlExamples[] = R"help(Examples:
  hearth sql
  hearth sql --table sales=sales.csv --param city=Oslo -e "SELECT * FROM sales WHERE city = :city"
  hearth sql --remote "$(hearth cluster url)" --format csv -f export.sql > sales.csv)help";

constexpr char kJobExamples[] = R"help(Examples:
  hearth submit nightly.sql --param day=2025-01-31
  id=$(hearth submit nightly.sql --param day=2025-01-31 --detach)
  hearth jobs
  hearth jobs "$id" --wait
  hearth cancel "$id"

Jobs run on a cluster. To run a file without one, use hearth sql -f FILE.)help";

constexpr char kAdviseExamples[] = R"help(Examples:
  hearth advise
  hearth advise --format json)help";

constexpr char kClusterExamples[] = R"help(Examples:
  hearth cluster start --workers 2 --memory 4g
  export SPARK_REMOTE=$(hearth cluster url)
  hearth cluster status --json
  hearth cluster stop)help";

constexpr char kSecretsExamples[] = R"help(Examples:
  hearth secrets /etc/hearth/secrets --name master.example.com
  hearth-master --host 0.0.0.0 --secrets-dir /etc/hearth/secrets
  hearth secrets /etc/hearth/secrets --url master.example.com:15002)help";

using Action = std::function<StatusOr<int>()>;

struct Flags {
  SqlOptions sql;
  ClusterOptions cluster{.port = kDefaultPort};
  std::string state_dir = DefaultStateFolder();
  bool json = false;
  std::optional<std::string> job;
  bool detach = false;
  bool wait = false;
  std::string secrets_dir;
  std::vector<std::string> host_names;
  std::string url_address;
  Action action;
};

CLI::Option* AddMemory(CLI::App& app, int64_t& bytes, const std::string& help) {
  const auto parse = [&bytes](const std::string& text) {
    bytes = ParseBytes(text).value_or(0);
    if (bytes < (1 << 20)) throw CLI::ValidationError("--memory takes a size such as 512m or 4g, not " + text);
  };
  return app.add_option_function<std::string>("--memory", parse, help)->type_name("SIZE");
}

CLI::Option* AddCount(CLI::App& app, const std::string& name, int& count, const std::string& help) {
  return app.add_option(name, count, help)->check(CLI::Range(1, 1024).description(""))->type_name("N");
}

template <typename Port>
void AddPort(CLI::App& app, const std::string& name, Port& port, const std::string& help) {
  app.add_option(name, port, help)->check(CLI::Range(0, 65535).description(""))->type_name("N");
}

void AddSettings(CLI::App& app, std::vector<std::string>& pairs, std::string& file) {
  app.add_option("--conf", pairs, "A setting; may be repeated")->type_name("KEY=VALUE")->allow_extra_args(false);
  app.add_option("--properties-file", file, "Settings, written as in spark-defaults.conf")->type_name("FILE");
}

void SetExamples(CLI::App& app, const char* examples) { app.footer(std::string(examples)); }

void AddInputs(CLI::App& app, SqlOptions& sql) {
  app.add_option("--table", sql.tables, "A file or folder to query by a name; may be repeated")
      ->type_name("NAME=PATH")
      ->allow_extra_args(false);
  app.add_option("--param", sql.parameters, "The string that :NAME stands for; may be repeated")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  AddSettings(app, sql.settings, sql.properties_file);
}

void AddFormat(CLI::App& app, SqlOptions& sql) {
  const auto set_format = [&sql](const std::string& name) {
    if (name == "csv")
      sql.format = OutputFormat::kCsv;
    else if (name == "json")
      sql.format = OutputFormat::kJson;
    else if (name != "table")
      throw CLI::ValidationError("--format takes table, csv or json, not " + name);
  };
  app.add_option_function<std::string>("--format", set_format, "How rows are printed")->type_name("table|csv|json");
}

CLI::Option* AddRemote(CLI::App& app, SqlOptions& sql) {
  return app.add_option("--remote", sql.remote, "The master to run on")->type_name("URL")->envname("SPARK_REMOTE");
}

CLI::App& AddJobCommand(CLI::App& parent, Flags& flags, const std::string& name, const std::string& help,
                        const Action& run) {
  CLI::App& app = *parent.add_subcommand(name, help);
  SetExamples(app, kJobExamples);
  app.add_option("--state-dir", flags.sql.state_dir, "The folder of a cluster on this machine")
      ->type_name("DIR")
      ->excludes(AddRemote(app, flags.sql));
  app.callback([&flags, run] { flags.action = run; });
  return app;
}

CLI::Option* AddJobId(CLI::App& app, Flags& flags) {
  const auto set = [&flags](const std::string& id) { flags.job = id; };
  return app.add_option_function<std::string>("ID", set, "A job's id")->type_name("");
}

void DeclareJobs(CLI::App& app, Flags& flags) {
  CLI::App& submit = AddJobCommand(app, flags, "submit", "Run a SQL file as a job on a cluster",
                                   [&flags] { return SubmitJob(flags.sql, flags.detach); });
  submit.add_option("FILE", flags.sql.file, "The statements")->type_name("")->required();
  submit.add_flag("--detach", flags.detach, "Print the job's id, and leave it running");
  AddInputs(submit, flags.sql);
  AddFormat(submit, flags.sql);
  CLI::App& jobs = AddJobCommand(app, flags, "jobs", "List running and recent jobs",
                                 [&flags] { return ListJobs(flags.sql, flags.job, flags.wait); });
  jobs.add_flag("--wait", flags.wait, "Wait for the job to end, and fail unless it succeeded")
      ->needs(AddJobId(jobs, flags));
  AddFormat(jobs, flags.sql);
  CLI::App& cancel = AddJobCommand(app, flags, "cancel", "Stop a job",
                                   [&flags] { return CancelJob(flags.sql, flags.job.value_or("")); });
  AddJobId(cancel, flags)->required();
}

void DeclareAdvise(CLI::App& app, Flags& flags) {
  CLI::App& advise = AddJobCommand(app, flags, "advise", "Say what would make a cluster's recent queries faster",
                                   [&flags] { return PrintAdvice(flags.sql); });
  SetExamples(advise, kAdviseExamples);
  AddFormat(advise, flags.sql);
}

void DeclareSql(CLI::App& app, Flags& flags) {
  SetExamples(app, kSqlExamples);
  SqlOptions& sql = flags.sql;
  const auto set_sql = [&sql](const std::string& text) { sql.sql = text; };
  CLI::Option* text = app.add_option_function<std::string>("-e", set_sql, "Statements to run")->type_name("SQL");
  app.add_option("-f", sql.file, "A file of statements to run")->type_name("FILE")->excludes(text);
  AddInputs(app, sql);
  AddFormat(app, sql);
  CLI::Option* remote = AddRemote(app, sql);
  app.add_option("--state-dir", sql.state_dir, "Keep the catalog here")->type_name("DIR")->excludes(remote);
  AddCount(app, "--cores", sql.cores, "How many cores to use")->excludes(remote);
  AddMemory(app, sql.memory_bytes, "How much memory to use")->excludes(remote);
  app.callback([&flags] { flags.action = [&flags] { return RunSql(flags.sql); }; });
}

CLI::App& AddClusterCommand(CLI::App& cluster, Flags& flags, const std::string& name, const std::string& help,
                            const std::function<Status()>& run) {
  CLI::App& app = *cluster.add_subcommand(name, help);
  app.add_option("--state-dir", flags.state_dir, "Where the cluster keeps its catalog, token and logs")
      ->type_name("DIR");
  app.callback([&flags, run] {
    flags.action = [run]() -> StatusOr<int> {
      HEARTH_RETURN_IF_ERROR(run());
      return 0;
    };
  });
  return app;
}

void DeclareCluster(CLI::App& app, Flags& flags) {
  SetExamples(app, kClusterExamples);
  app.require_subcommand(1);
  CLI::App& start = AddClusterCommand(app, flags, "start", "Start a master and workers",
                                      [&flags] { return StartCluster(flags.state_dir, flags.cluster); });
  AddCount(start, "--workers", flags.cluster.workers, "How many workers (default: 1)");
  AddCount(start, "--cores", flags.cluster.cores, "Cores of each worker (default: its share)");
  AddMemory(start, flags.cluster.memory_bytes, "Memory of each worker (default: its share)");
  AddPort(start, "--port", flags.cluster.port, "The master's port; 0 picks a free one (default: 15002)");
  AddPort(start, "--console-port", flags.cluster.console_port,
          "The console's port (default: 8080, or with another --port a free one)");
  AddSettings(start, flags.cluster.settings, flags.cluster.properties_file);
  start.add_option("--file-root", flags.cluster.file_roots, "Keep SQL's files below this; may be repeated")
      ->type_name("PATH")
      ->allow_extra_args(false);
  AddClusterCommand(app, flags, "url", "Print the address for clients, with its token",
                    [&flags] { return PrintClusterUrl(flags.state_dir); });
  AddClusterCommand(app, flags, "status", "List the master and the workers", [&flags] {
    return PrintClusterStatus(flags.state_dir, flags.json);
  }).add_flag("--json", flags.json, "Print JSON");
  AddClusterCommand(app, flags, "stop", "Stop the cluster", [&flags] { return StopCluster(flags.state_dir); });
}

void DeclareSecrets(CLI::App& app, Flags& flags) {
  SetExamples(app, kSecretsExamples);
  app.add_option("DIR", flags.secrets_dir, "The folder, for the daemons' --secrets-dir")->type_name("")->required();
  CLI::Option* names = app.add_option("--name", flags.host_names, "A name or IP address of the master; may be repeated")
                           ->type_name("HOST")
                           ->allow_extra_args(false);
  const CLI::Option* url = app.add_option("--url", flags.url_address, "Make nothing, and print the address for clients")
                               ->type_name("HOST:PORT")
                               ->expected(0, 1)
                               ->excludes(names);
  app.callback([&flags, url] {
    flags.action = [&flags, print = url->count() > 0]() -> StatusOr<int> {
      HEARTH_RETURN_IF_ERROR(print ? PrintSecureUrl(flags.secrets_dir, flags.url_address)
                                   : MakeSecrets(flags.secrets_dir, flags.host_names));
      return 0;
    };
  });
}

StatusOr<int> Run(int argc, char** argv) try {
  CLI::App app("Hearth runs Spark SQL from a compressed cache, with no JVM.", "hearth");
  app.require_subcommand(1);
  app.set_version_flag("--version", "hearth " HEARTH_VERSION);
  app.footer([] { return kExamples; });
  app.get_formatter()->enable_footer_formatting(false);
  Flags flags;
  DeclareSql(*app.add_subcommand("sql", "Run SQL, here or on a cluster"), flags);
  DeclareJobs(app, flags);
  DeclareAdvise(app, flags);
  DeclareCluster(*app.add_subcommand("cluster", "Manage a cluster on this machine"), flags);
  DeclareSecrets(*app.add_subcommand("secrets", "Make the token and certificates of a cluster of several hosts"),
                 flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return flags.action();
} catch (...) {
  return CurrentExceptionToStatus();
}

}  // namespace
}  // namespace hearth::client

int main(int argc, char** argv) {
  hearth::UseBundledFiles();
  signal(SIGPIPE, SIG_IGN);
  hearth::SetLogLevel(hearth::LogLevel::kWarning);
  const hearth::StatusOr<int> code = hearth::client::Run(argc, argv);
  if (!code.ok()) hearth::client::PrintNote(absl::StrCat("hearth: ", code.status().message()));
  return code.value_or(1);
}
