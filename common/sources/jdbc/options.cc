#include "common/sources/jdbc/options.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/nearest.h"
#include "common/functions/text/dates.h"
#include "common/sources/files/access.h"
#include "common/sources/files/options.h"
#include "common/sources/strings.h"

namespace hearth::jdbc {
namespace {

constexpr std::string_view kSparkOptions =
    "url dbtable query prepareQuery user password partitionColumn lowerBound upperBound numPartitions queryTimeout "
    "batchsize sessionInitStatement truncate cascadeTruncate createTableOptions createTableColumnTypes customSchema "
    "pushDownPredicate pushDownLimit preferTimestampNTZ connectTimeout socketTimeout sslMode "
    // These cannot change a result.
    "driver fetchsize isolationLevel pushDownAggregate pushDownOffset pushDownTableSample pushDownJoin "
    "connectionProvider refreshKrb5Config tcpKeepAlive tcpNoDelay ";

constexpr std::string_view kMySqlOptions =
    "serverTimezone connectionTimeZone zeroDateTimeBehavior tinyInt1isBit yearIsDateType sessionVariables useSSL "
    "requireSSL verifyServerCertificate trustServerCertificate serverSslCert "
    // These tune the Java driver. Text always travels as UTF-8, and rows always stream.
    "characterEncoding characterSetResults useUnicode allowPublicKeyRetrieval autoReconnect failOverReadOnly "
    "maxReconnects rewriteBatchedStatements useServerPrepStmts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit "
    "useCursorFetch defaultFetchSize useCompression allowMultiQueries useLegacyDatetimeCode permitMysqlScheme "
    "useJDBCCompliantTimezoneShift nullCatalogMeansCurrent useInformationSchema transformedBitIsBoolean "
    "allowLoadLocalInfile allowLocalInfile netTimeoutForStreamingResults";

constexpr std::string_view kPostgresOptions =
    "ssl sslrootcert sslcert sslkey sslpassword currentSchema options ApplicationName loginTimeout "
    // These tune the Java driver.
    "reWriteBatchedInserts stringtype prepareThreshold defaultRowFetchSize binaryTransfer assumeMinServerVersion "
    "charSet characterEncoding useUnicode";

// Shows nothing of the URL, as any part of a malformed one may be a password.
Status MalformedUrl() {
  return SqlError(kInvalidOption,
                  "The option `url` must look like jdbc:mysql://HOST[:PORT]/DATABASE[?NAME=VALUE&...], with one host, "
                  "and with mysql, mariadb or postgresql as the kind of database.");
}

Status ParseAuthority(std::string_view authority, JdbcOptions& options) {
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    const std::pair<std::string_view, std::string_view> login =
        absl::StrSplit(authority.substr(0, at), absl::MaxSplits(':', 1));
    options.all.try_emplace("user", PercentDecode(login.first));
    options.all.try_emplace("password", PercentDecode(login.second));
    authority.remove_prefix(at + 1);
  }
  if (const size_t colon = authority.rfind(':'); colon != std::string_view::npos && !authority.ends_with(']')) {
    const bool is_number = absl::SimpleAtoi(authority.substr(colon + 1), &options.port);
    if (!is_number || options.port < 1 || options.port > 65535) return MalformedUrl();
    authority = authority.substr(0, colon);
  }
  const bool ipv6 = absl::ConsumePrefix(&authority, "[") && absl::ConsumeSuffix(&authority, "]");
  for (const char c : authority) {
    if (!absl::ascii_isalnum(c) && !absl::StrContains(ipv6 ? ".:" : ".-_", c)) return MalformedUrl();
  }
  options.host = authority.empty() ? "localhost" : absl::AsciiStrToLower(authority);
  return OkStatus();
}

Status ParseUrl(std::string_view url, JdbcOptions& options) {
  if (absl::ConsumePrefix(&url, "jdbc:postgresql://")) {
    options.product = Product::kPostgres;
  } else if (!absl::ConsumePrefix(&url, "jdbc:mysql://") && !absl::ConsumePrefix(&url, "jdbc:mariadb://")) {
    return MalformedUrl();
  }
  options.port = options.product == Product::kPostgres ? 5432 : 3306;
  using Halves = std::pair<std::string_view, std::string_view>;
  const auto [location, parameters] = Halves(absl::StrSplit(url, absl::MaxSplits('?', 1)));
  const auto [authority, database] = Halves(absl::StrSplit(location, absl::MaxSplits('/', 1)));
  if (database.find_first_of("=;@") != std::string_view::npos) return MalformedUrl();
  options.database = PercentDecode(database);
  if (options.database.contains('\0')) return SqlError(kInvalidOption, "The database's name holds a NUL character.");
  HEARTH_RETURN_IF_ERROR(ParseAuthority(authority, options));
  for (const std::string_view parameter : absl::StrSplit(parameters, '&', absl::SkipEmpty())) {
    if (!parameter.contains('=') && parameter != "ssl") return MalformedUrl();
    const auto [key, value] = Halves(absl::StrSplit(parameter, absl::MaxSplits('=', 1)));
    // Where an option and the URL disagree, MySQL's driver follows the option and PostgreSQL's the URL.
    const auto [entry, added] = options.all.try_emplace(absl::AsciiStrToLower(key), PercentDecode(value));
    if (!added && options.product == Product::kPostgres) entry->second = PercentDecode(value);
  }
  return OkStatus();
}

Status CheckNames(const JdbcOptions& options) {
  const std::vector<std::string> known = absl::StrSplit(
      absl::StrCat(kSparkOptions, options.product == Product::kMySql ? kMySqlOptions : kPostgresOptions), ' ');
  for (const auto& [key, value] : options.all) {
    if (std::ranges::none_of(known, [&](const std::string& name) { return absl::EqualsIgnoreCase(name, key); })) {
      return SqlError(kUnsupportedFeature, "The JDBC option `{}` is not supported. The nearest that are: `{}`.", key,
                      absl::StrJoin(NearestNames(key, known, 3), "`, `"));
    }
    if (value.contains('\0')) return SqlError(kInvalidOption, "The option `{}` holds a NUL character.", key);
  }
  return OkStatus();
}

// The database's library opens these itself.
Status CheckFileOptions(const JdbcOptions& options) {
  for (const std::string_view key : {"serversslcert", "sslrootcert", "sslcert", "sslkey"}) {
    const std::string path = options.Text(key);
    if (path.empty() || (key == "sslrootcert" && path == "system")) continue;
    // libpq would load what stands before a colon as a library.
    if (key == "sslkey" && path.contains(':'))
      return SqlError(kInvalidOption, "The option `sslkey` takes a file's path, with no colon.");
    HEARTH_RETURN_IF_ERROR(CheckFileAccess(std::filesystem::absolute(path)));
  }
  return OkStatus();
}

class Reader : public OptionReader {
 public:
  using OptionReader::OptionReader;

  template <typename T>
  T Choice(std::string_view name, T otherwise, std::initializer_list<std::pair<std::string_view, T>> choices) {
    std::vector<std::string_view> spellings;
    for (const auto& choice : choices) spellings.push_back(choice.first);
    return Find(name) ? choices.begin()[OptionReader::Choice(name, spellings)].second : otherwise;
  }

  int64_t Number(std::string_view name, int64_t otherwise, int64_t min, int64_t max) {
    const std::string text = Text(name);
    int64_t number = 0;
    if (absl::SimpleAtoi(text, &number) && number >= min && number <= max) return number;
    if (!text.empty()) Refuse(name, absl::StrCat("a whole number from ", min, " to ", max));
    return otherwise;
  }

  // 0 means none.
  absl::Duration Timeout(std::string_view name, absl::Duration unit, absl::Duration otherwise) {
    const int64_t units = Number(name, -1, 0, INT32_MAX);
    return units < 0 ? otherwise : units == 0 ? absl::InfiniteDuration() : units * unit;
  }
};

TlsMode ReadTlsMode(Reader& reader) {
  using enum TlsMode;
  TlsMode older = kPreferred;  // What the options from before `sslMode` ask for.
  if (reader.Find("ssl") == "" || reader.Flag("ssl")) older = kVerifyIdentity;
  if (reader.Flag("requireSSL")) older = kRequired;
  if (reader.Flag("verifyServerCertificate") || reader.Find("serverSslCert")) older = kVerifyAuthority;
  if (reader.Flag("trustServerCertificate")) older = kRequired;
  if (!reader.Flag("useSSL", true)) older = kDisabled;
  return reader.Choice("sslMode", older,
                       {{"DISABLED", kDisabled},
                        {"PREFERRED", kPreferred},
                        {"REQUIRED", kRequired},
                        {"VERIFY_CA", kVerifyAuthority},
                        {"VERIFY_IDENTITY", kVerifyIdentity},
                        {"disable", kDisabled},
                        {"allow", kPreferred},
                        {"prefer", kPreferred},
                        {"require", kRequired},
                        {"trust", kRequired},
                        {"verify-ca", kVerifyAuthority},
                        {"verify-full", kVerifyIdentity}});
}

Status ReadValues(JdbcOptions& options) {
  Reader reader(options.all);
  const absl::Duration unit = options.product == Product::kMySql ? absl::Milliseconds(1) : absl::Seconds(1);
  options.connect_timeout =
      reader.Timeout("connectTimeout", unit, reader.Timeout("loginTimeout", unit, options.connect_timeout));
  options.answer_timeout = std::min(reader.Timeout("queryTimeout", absl::Seconds(1), absl::InfiniteDuration()),
                                    reader.Timeout("socketTimeout", unit, absl::InfiniteDuration()));
  options.tls = ReadTlsMode(reader);
  options.zero_dates = reader.Choice("zeroDateTimeBehavior", ZeroDates::kError,
                                     {{"EXCEPTION", ZeroDates::kError},
                                      {"CONVERT_TO_NULL", ZeroDates::kNull},
                                      {"convertToNull", ZeroDates::kNull},
                                      {"ROUND", ZeroDates::kRound}});
  options.tinyint1_is_boolean = reader.Flag("tinyInt1isBit", true);
  options.year_is_date = reader.Flag("yearIsDateType", true);
  options.prefer_timestamp_ntz = reader.Flag("preferTimestampNTZ");
  options.push_filters = reader.Flag("pushDownPredicate", true);
  options.push_limit = reader.Flag("pushDownLimit", true);
  options.truncate = reader.Flag("truncate");
  options.cascade_truncate = reader.Flag("cascadeTruncate");
  options.partitions = reader.Number("numPartitions", 0, 1, 100'000);
  options.batch_rows = reader.Number("batchsize", options.batch_rows, 1, INT32_MAX);
  for (const std::string& zone : {reader.Text("serverTimezone"), reader.Text("connectionTimeZone")}) {
    if (zone.empty() || absl::EqualsIgnoreCase(zone, "LOCAL")) continue;
    HEARTH_ASSIGN_OR_RETURN(options.server_zone, ParseTimeZone(zone));
  }
  return reader.status();
}

StatusOr<std::string> ReadRelation(const JdbcOptions& options) {
  const std::string table(absl::StripAsciiWhitespace(options.Text("dbtable")));
  const std::string query(absl::StripSuffix(absl::StripAsciiWhitespace(options.Text("query")), ";"));
  if (table.empty() == query.empty()) {
    return SqlError(kInvalidOption, "Exactly one of the options `dbtable` and `query` must be set.");
  }
  // The line break ends a comment.
  return query.empty() ? table : absl::StrCat("(", query, "\n) hearth_query");
}

std::optional<Type> ParseScalarType(std::string_view text) {
  std::string name = absl::AsciiStrToLower(text);
  std::erase_if(name, absl::ascii_isspace);
  const std::vector<std::string> parts = absl::StrSplit(name, absl::ByAnyChar("(,)"), absl::SkipEmpty());
  if (parts.empty() || parts.size() > 3) return std::nullopt;
  int numbers[2] = {10, 0};
  for (size_t i = 1; i < parts.size(); ++i) {
    if (!absl::SimpleAtoi(parts[i], &numbers[i - 1]) || numbers[i - 1] < 0) return std::nullopt;
  }
  const auto [size, scale] = numbers;
  if (parts[0] == "decimal" || parts[0] == "numeric" || parts[0] == "dec") {
    if (size < 1 || size > Type::kMaxPrecision || scale > size) return std::nullopt;
    return Type::Decimal(size, scale);
  }
  if (parts.size() == 2 && parts[0] == "char") return Type::Char(size);
  if (parts.size() == 2 && parts[0] == "varchar") return Type::Varchar(size);
  using enum TypeId;
  for (const TypeId id :
       {kBoolean, kByte, kShort, kInt, kLong, kFloat, kDouble, kString, kBinary, kDate, kTimestamp, kTimestampNtz}) {
    if (Type(id).ToString() == name) return id;
  }
  constexpr std::pair<std::string_view, TypeId> kAliases[] = {{"byte", kByte},   {"short", kShort},
                                                              {"integer", kInt}, {"long", kLong},
                                                              {"real", kFloat},  {"timestamp_ltz", kTimestamp}};
  for (const auto& [alias, id] : kAliases) {
    if (alias == name) return id;
  }
  return std::nullopt;
}

// At the commas outside parentheses and backticks.
std::vector<std::string> SplitColumns(std::string_view text) {
  std::vector<std::string> columns(1);
  bool quoted = false;
  int depth = 0;
  for (const char c : text) {
    quoted ^= c == '`';
    if (!quoted) depth += (c == '(') - (c == ')');
    if (c == ',' && !quoted && depth == 0) {
      columns.emplace_back();
    } else {
      columns.back() += c;
    }
  }
  return columns;
}

}  // namespace

StatusOr<JdbcOptions> JdbcOptions::Parse(const Options& given) {
  JdbcOptions options{.all = given};
  HEARTH_RETURN_IF_ERROR(ParseUrl(options.Text("url"), options));
  HEARTH_RETURN_IF_ERROR(CheckNames(options));
  HEARTH_RETURN_IF_ERROR(CheckFileOptions(options));
  HEARTH_RETURN_IF_ERROR(ReadValues(options));
  HEARTH_ASSIGN_OR_RETURN(options.relation, ReadRelation(options));
  return options;
}

std::string JdbcOptions::Text(std::string_view key) const {
  const auto found = all.find(key);
  return found == all.end() ? "" : found->second;
}

std::string JdbcOptions::Address() const {
  return host.contains(':') ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

StatusOr<Schema> ParseColumnTypes(std::string_view option, std::string_view text) {
  Schema schema;
  if (text.empty()) return schema;
  for (const std::string& column : SplitColumns(text)) {
    std::string_view rest = absl::StripAsciiWhitespace(column);
    const size_t end = absl::ConsumePrefix(&rest, "`") ? rest.rfind('`') : rest.find_first_of(" \t\n");
    const std::optional<Type> type = end == rest.npos ? std::nullopt : ParseScalarType(rest.substr(end + 1));
    if (!type) {
      return SqlError(kInvalidOption, "In the option `{}`, '{}' is not a column's name and a type that is not nested.",
                      option, absl::StripAsciiWhitespace(column));
    }
    schema.push_back({std::string(rest.substr(0, end)), *type});
  }
  return schema;
}

}  // namespace hearth::jdbc
