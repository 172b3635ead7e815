#include "common/daemon/daemon.h"
#include "common/base/bundled_files.h"

#include <CLI/CLI.hpp>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/rpc/certificates.h"
#include "common/rpc/health.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "common/rpc/signals.h"
#include "common/settings/setting_table.h"
#include "common/sources/files/access.h"

namespace hearth {
namespace {

constexpr ErrorClass kProbeFailed{"PROBE_FAILED", "08001", ErrorKind::kExecution};
const std::vector<std::string> kLevelNames = {"debug", "info", "warning", "error"};

void DeclareFlags(CLI::App& app, DaemonFlags& flags) {
  app.add_option("--host", flags.host, "The address to listen on; any but loopback needs TLS")
      ->check([](const std::string& host) { return host.empty() ? "It cannot be empty." : ""; })
      ->capture_default_str();
  app.add_option("--port", flags.port, "The port to listen on; 0 picks a free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--secrets-dir", flags.secrets_dir, "A folder from `hearth secrets`, in place of the next five");
  app.add_option("--token-file", flags.token_file, "The cluster's token; HEARTH_TOKEN overrides it");
  app.add_option("--tls-cert", flags.certificate, "This daemon's certificate, as PEM");
  app.add_option("--tls-key", flags.private_key, "Its private key");
  app.add_option("--tls-ca", flags.root_certificates, "The authority that signed the other daemons' certificates");
  app.add_option("--tls-peer-name", flags.peer_name,
                 "What those must name, if not the address that they are reached at");
  app.add_option("--probe", flags.probe, "Ask the running daemon, and exit with 0 or 1")
      ->check(CLI::IsMember({"live", "ready"}))
      ->configurable(false);
}

// CLI11's own reading of variables lets the file win, and skips a value that fails its check.
std::vector<std::string> WithEnvironment(const CLI::App& app, const std::vector<std::string>& given) {
  std::vector<std::string> args;
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_single_name(), flag = "--" + name;
    if (!option->get_configurable() && option != app.get_config_ptr()) continue;
    const char* value = getenv(("HEARTH_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}))).c_str());
    const auto is_flag = [&](const std::string& arg) { return arg == flag || arg.starts_with(flag + "="); };
    if (!value || std::ranges::any_of(given, is_flag)) continue;
    for (const std::string_view line : absl::StrSplit(value, '\n', absl::SkipEmpty())) {
      args.push_back(absl::StrCat(flag, "=", line));
    }
  }
  args.append_range(given);
  return args;
}

void ApplySecretsFolder(DaemonFlags& flags) {
  if (flags.secrets_dir.empty()) return;
  if (flags.token_file.empty()) flags.token_file = flags.secrets_dir + kTokenName;
  if (flags.certificate.empty()) flags.certificate = flags.secrets_dir + kCertificateName;
  if (flags.private_key.empty()) flags.private_key = flags.secrets_dir + kPrivateKeyName;
  if (flags.root_certificates.empty()) flags.root_certificates = flags.secrets_dir + kAuthorityName;
  if (flags.peer_name.empty()) flags.peer_name = kClusterPeerName;
}

Status CheckCertificate(const DaemonFlags& flags, const RpcSecurity& security) {
  if (security.certificate.empty()) return OkStatus();
  if (!IsCertificateFor(security.certificate, security.private_key)) {
    return SqlError(kBadCredentials, "{} and {} are not a PEM certificate and its key, with no password.",
                    flags.certificate, flags.private_key);
  }
  HEARTH_ASSIGN_OR_RETURN(const CertificateFacts facts, ReadCertificate(security.certificate));
  return facts.expired ? SqlError(kBadCredentials, "The certificate {} has expired.", flags.certificate) : OkStatus();
}

}  // namespace

void AddSize(CLI::App& app, const std::string& name, int64_t& bytes, const std::string& help) {
  const auto parse = [name, &bytes](const std::string& size) {
    bytes = ParseBytes(size).value_or(0);
    if (bytes <= 0) throw CLI::ValidationError(name, size + " is not a size such as 512m or 4g");
  };
  app.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

int RunDaemon(CLI::App& app, DaemonFlags& flags, int argc, char** argv, const std::function<Status()>& run) {
  UseBundledFiles();
  DeclareFlags(app, flags);
  std::string level = "info", format = "text";
  app.add_option("--log-level", level, "The least that is logged")
      ->check(CLI::IsMember(kLevelNames))
      ->capture_default_str();
  app.add_option("--log-format", format, "How lines are written")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  const CLI::Option* config = app.set_config("--config", "", "A TOML file of flags, as in: port = 15002");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.set_version_flag("--version", app.get_name() + " " HEARTH_VERSION);
  app.footer("Each --some-flag is also the variable HEARTH_SOME_FLAG. Flags override variables, and those the file.");
  std::vector<std::string> args = WithEnvironment(app, {argv + 1, argv + argc});
  std::ranges::reverse(args);
  CLI11_PARSE(app, args);

  if (flags.probe.empty()) {
    BlockStopSignals();
    LogStackOnCrash();
  }
  SetLogLevel(static_cast<LogLevel>(std::ranges::find(kLevelNames, level) - kLevelNames.begin()));
  SetLogFormat(format == "json" ? LogFormat::kJson : LogFormat::kText);
  for (const std::string& file : config->results()) KeepPrivate(file);
  // libpq would give it to any server that a query names.
  unsetenv("PGPASSWORD");
  ApplySecretsFolder(flags);
  Status status;
  try {
    status = run();
  } catch (...) {
    status = CurrentExceptionToStatus();
  }
  if (status.ok()) return 0;
  if (format == "json") {
    LogError(status.message());
  } else {
    fprintf(stderr, "%s: %s\n", app.get_name().c_str(), std::string(status.message()).c_str());
  }
  return 1;
}

StatusOr<RpcSecurity> LoadSecurity(const DaemonFlags& flags, const std::string& own_token_file) {
  RpcSecurity security{.peer_name = flags.peer_name};
  HEARTH_RETURN_IF_ERROR(LoadTlsFiles(flags.certificate, flags.private_key, flags.root_certificates, security));
  HEARTH_RETURN_IF_ERROR(CheckCertificate(flags, security));
  const std::string& token_file = flags.token_file.empty() ? own_token_file : flags.token_file;
  const bool create = !own_token_file.empty() && flags.secrets_dir.empty() && flags.probe.empty();
  const StatusOr<std::string> token = LoadToken(token_file, create);
  if (!token.ok() && !token_file.empty()) return token.status();
  security.token = token.value_or("");
  HEARTH_RETURN_IF_ERROR(CheckMayListen(flags.host, security));
  HEARTH_RETURN_IF_ERROR(token.status());
  for (const std::string& file : {token_file, flags.private_key, flags.certificate, flags.root_certificates})
    KeepPrivate(file);
  return security;
}

Status Probe(const DaemonFlags& flags, RpcSecurity security) {
  if (flags.port == 0) return SqlError(kProbeFailed, "A probe needs the daemon's --port, and that cannot be 0.");
  if (!security.certificate.empty()) {
    // It need not name the address that it is reached at from here.
    HEARTH_ASSIGN_OR_RETURN(const CertificateFacts facts, ReadCertificate(security.certificate));
    if (!facts.names.empty()) security.peer_name = facts.names.front();
  }
  HEARTH_ASSIGN_OR_RETURN(
      const bool ready,
      AskIfReady(JoinHostPort(IsWildcard(flags.host) ? "127.0.0.1" : flags.host, flags.port), security));
  if (!ready && flags.probe == "ready") return SqlError(kProbeFailed, "It runs, but takes no work now.");
  puts(flags.probe.c_str());
  return OkStatus();
}

bool IsWildcard(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

}  // namespace hearth
