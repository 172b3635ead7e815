#pragma once

#include <string>

namespace hearth {

// The libraries look for their data where they were first installed, or on the system. This points them at the copies
// that lie beside them instead: time zones, terminal descriptions, and OpenSSL's settings and authorities.
// It does so by environment variables, of which the user's own win. Call it first in main, before there are threads.
void UseBundledFiles();

// The authorities that a server's certificate is checked against by default: a PEM file, and a hashed folder.
std::string TrustedAuthoritiesFile();
std::string TrustedAuthoritiesFolder();

}  // namespace hearth
