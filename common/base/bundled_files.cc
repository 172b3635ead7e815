#include "common/base/bundled_files.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "absl/log/check.h"

namespace hearth {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void SetDefault(const char* name, const std::string& value) {
  if (Variable(name).empty()) setenv(name, value.c_str(), /*replace=*/1);
}

}  // namespace

void UseBundledFiles() {
  Dl_info library{};
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "OpenSSL_version"), &library));
  const std::filesystem::path bundle = std::filesystem::canonical(library.dli_fname).parent_path().parent_path();
  SetDefault("TZDIR", bundle / "share/zoneinfo");
  SetDefault("OPENSSL_CONF", bundle / "ssl/openssl.cnf");
  SetDefault("SSL_CERT_FILE", bundle / "ssl/cacert.pem");
  SetDefault("SSL_CERT_DIR", "/etc/ssl/certs");
  // This ncurses names its folders unlike the system's, so it needs its own whatever else is listed.
  const std::string terminals = Variable("TERMINFO_DIRS") + ":" + (bundle / "share/terminfo").string();
  setenv("TERMINFO_DIRS", terminals.c_str() + terminals.starts_with(':'), /*replace=*/1);
}

std::string TrustedAuthoritiesFile() { return Variable("SSL_CERT_FILE"); }

std::string TrustedAuthoritiesFolder() { return Variable("SSL_CERT_DIR"); }

}  // namespace hearth
