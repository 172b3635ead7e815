// A JDBC URL on the first line, and then the value of `customSchema`. They are only parsed: nothing connects.

#include "common/sources/jdbc/options.h"
#include "tests/fuzz/fuzz.h"

void hearth::Fuzz(std::string_view input) {
  const auto options = jdbc::JdbcOptions::Parse({{"url", std::string(TakeLine(input))}, {"dbtable", "t"}});
  CheckNotInternal(options.status());
  CheckNotInternal(jdbc::ParseColumnTypes("customSchema", input).status());
  if (!options.ok()) return;
  // The client libraries would read these as a socket's path, a list of hosts or the end of a C string.
  CHECK(options->host.find_first_of(std::string_view("/,@ \0", 5)) == std::string::npos) << options->host;
  CHECK(!options->database.contains('\0'));
  CHECK(options->port >= 1 && options->port <= 65535);
}
