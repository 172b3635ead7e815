#include "common/rpc/security.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace hearth {
namespace {

Status FileError(std::string_view verb, const std::string& path) {
  return SqlError(kBadCredentials, "Cannot {} {}: {}.", verb, path, std::strerror(errno));
}

StatusOr<std::string> ReadSmallFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return FileError("read", path);
  std::string text(1 << 20, '\0');
  size_t size = 0;
  ssize_t count = 0;
  while ((count = read(file, text.data() + size, text.size() - size)) > 0) size += count;
  const Status status = count < 0 ? FileError("read", path) : OkStatus();
  close(file);
  HEARTH_RETURN_IF_ERROR(status);
  return text.substr(0, size);
}

Status CreateTokenFileIfMissing(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return errno == EEXIST ? OkStatus() : FileError("create", path);
  const std::string line = NewToken() + "\n";
  const Status status = write(file, line.data(), line.size()) == line.size() ? OkStatus() : FileError("write", path);
  close(file);
  if (!status.ok()) unlink(path.c_str());
  return status;
}

Status ReadIfNamed(const std::string& path, std::string& text) {
  if (path.empty()) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(text, ReadSmallFile(path));
  return text.empty() ? SqlError(kBadCredentials, "{} is empty.", path) : OkStatus();
}

}  // namespace

std::string NewToken() {
  char bytes[32];
  CHECK_EQ(getentropy(bytes, sizeof(bytes)), 0);
  return absl::BytesToHexString({bytes, sizeof(bytes)});
}

bool TokensMatch(std::string_view expected, std::string_view given) {
  return !expected.empty() && expected.size() == given.size() &&
         CRYPTO_memcmp(expected.data(), given.data(), given.size()) == 0;
}

StatusOr<std::string> LoadToken(const std::string& file, bool create) {
  std::string token;
  if (const char* given = std::getenv("HEARTH_TOKEN"); given && *given) {
    token = given;
  } else if (file.empty()) {
    return SqlError(kBadCredentials, "There is no token: set HEARTH_TOKEN, --token-file or --secrets-dir.");
  } else {
    if (create) HEARTH_RETURN_IF_ERROR(CreateTokenFileIfMissing(file));
    HEARTH_ASSIGN_OR_RETURN(token, ReadSmallFile(file));
  }
  absl::StripAsciiWhitespace(&token);
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return SqlError(kBadCredentials, "The token must be one word of printable ASCII characters.");
  }
  return token;
}

Status LoadTlsFiles(const std::string& certificate, const std::string& private_key,
                    const std::string& root_certificates, RpcSecurity& security) {
  if (certificate.empty() != private_key.empty()) {
    return SqlError(kBadCredentials, "TLS needs both a certificate and its private key.");
  }
  HEARTH_RETURN_IF_ERROR(ReadIfNamed(certificate, security.certificate));
  HEARTH_RETURN_IF_ERROR(ReadIfNamed(private_key, security.private_key));
  return ReadIfNamed(root_certificates, security.root_certificates);
}

}  // namespace hearth
