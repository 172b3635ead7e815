#include "client/secrets.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "client/output.h"
#include "client/terminal.h"
#include "common/rpc/certificates.h"
#include "common/rpc/security.h"
#include "master/daemon/local_files.h"

namespace hearth::client {
namespace {

using std::filesystem::exists;

Status WritePublicFile(const std::string& path, std::string_view text) {
  HEARTH_RETURN_IF_ERROR(ReplaceTextFile(path, text));
  return chmod(path.c_str(), 0644) == 0 ? OkStatus() : FileError("write", path);
}

// Nothing if there is no such file.
StatusOr<std::optional<CertificateFacts>> ReadIfPresent(const std::string& path) {
  if (!exists(path)) return std::nullopt;
  HEARTH_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  return ReadCertificate(text);
}

// The certificate goes first and comes back last, so a folder that has one is whole.
Status Issue(const std::string& folder, const std::vector<std::string>& names) {
  const std::string key_file = folder + kPrivateKeyName, certificate_file = folder + kCertificateName;
  const bool has_key = exists(key_file);
  HEARTH_ASSIGN_OR_RETURN(const std::string key, has_key ? ReadTextFile(key_file) : NewPrivateKey());
  HEARTH_ASSIGN_OR_RETURN(const IssuedCertificate issued, IssueCertificate(key, names));
  std::filesystem::remove(certificate_file);
  if (!has_key) HEARTH_RETURN_IF_ERROR(ReplaceTextFile(key_file, key));
  HEARTH_RETURN_IF_ERROR(WritePublicFile(folder + kAuthorityName, issued.authority));
  return WritePublicFile(certificate_file, issued.certificate);
}

}  // namespace

Status MakeSecrets(const std::string& folder, std::vector<std::string> names) {
  HEARTH_RETURN_IF_ERROR(MakeStateFolder(folder));
  const int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return FileError("open", folder);
  const absl::Cleanup unlock = [lock] { close(lock); };
  if (flock(lock, LOCK_EX) != 0) return FileError("lock", folder);

  if (!exists(folder + kTokenName)) HEARTH_RETURN_IF_ERROR(ReplaceTextFile(folder + kTokenName, NewToken() + "\n"));
  HEARTH_ASSIGN_OR_RETURN(const auto authority, ReadIfPresent(folder + kAuthorityName));
  HEARTH_ASSIGN_OR_RETURN(const auto old, ReadIfPresent(folder + kCertificateName));
  names.emplace_back(kClusterPeerName);
  const auto is_named = [&](const std::string& name) { return std::ranges::contains(old->names, name); };
  if (old && authority && !old->expired && exists(folder + kPrivateKeyName) && std::ranges::all_of(names, is_named)) {
    return OkStatus();
  }
  if ((old && !old->issued_here) || (authority && !authority->issued_here)) {
    return SqlError(
        kBadCredentials,
        "The certificates in {} come from elsewhere, so they are not replaced. It needs ca.crt, tls.key and "
        "a current tls.crt for {}.",
        folder, absl::StrJoin(names, ", "));
  }
  names.insert(names.end(), {"localhost", "127.0.0.1", "::1"});
  if (old) names.append_range(old->names);
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  HEARTH_RETURN_IF_ERROR(Issue(folder, names));
  PrintNote(
      absl::StrCat("Made certificates in ", folder, " for ", absl::StrJoin(names, ", "), ".",
                   old ? " Copy them to each machine, restart the daemons, and give clients the new ca.crt." : ""));
  return OkStatus();
}

Status PrintSecureUrl(const std::string& folder, const std::string& address) {
  HEARTH_ASSIGN_OR_RETURN(const std::string token, LoadToken(folder + kTokenName, /*create=*/false));
  return WriteOutput(absl::StrCat("sc://", address.empty() ? absl::StrCat("localhost:", kDefaultPort) : address,
                                  "/;use_ssl=true;token=", token, "\n"));
}

}  // namespace hearth::client
