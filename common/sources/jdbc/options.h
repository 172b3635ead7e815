#pragma once

#include "common/sources/source.h"

namespace hearth::jdbc {

inline constexpr ErrorClass kInvalidOption{"INVALID_JDBC_OPTION", "42616", ErrorKind::kIllegalArgument};

enum class Product : uint8_t { kMySql, kPostgres };
enum class TlsMode : uint8_t { kDisabled, kPreferred, kRequired, kVerifyAuthority, kVerifyIdentity };
// What MySQL's 0000-00-00 becomes: an error, NULL or 0001-01-01.
enum class ZeroDates : uint8_t { kError, kNull, kRound };

// Spark's options and the driver's, from the URL too, checked.
struct JdbcOptions {
  static StatusOr<JdbcOptions> Parse(const Options& given);
  // Empty if it is not set. `key` is in lower case.
  std::string Text(std::string_view key) const;
  // "host:port"
  std::string Address() const;

  Options all;
  Product product = Product::kMySql;
  std::string host;
  int port = 0;
  std::string database;
  std::string relation;  // What follows FROM.

  TlsMode tls = TlsMode::kPreferred;
  absl::Duration connect_timeout = absl::Seconds(10);
  absl::Duration answer_timeout = absl::InfiniteDuration();
  std::optional<absl::TimeZone> server_zone;  // Of the columns that store no zone. By default the session's.
  ZeroDates zero_dates = ZeroDates::kError;
  bool tinyint1_is_boolean = true;
  bool year_is_date = true;
  bool prefer_timestamp_ntz = false;
  bool push_filters = true;
  bool push_limit = true;
  bool truncate = false;
  bool cascade_truncate = false;
  int64_t partitions = 0;  // 0 if it is not set.
  int64_t batch_rows = 1000;
};

// The value of an option such as customSchema: "id BIGINT, `the name` VARCHAR(20)". No nested types.
StatusOr<Schema> ParseColumnTypes(std::string_view option, std::string_view text);

}  // namespace hearth::jdbc
