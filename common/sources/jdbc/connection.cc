#include "common/sources/jdbc/connection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/nearest.h"
#include "common/base/shared_errors.h"

namespace hearth::jdbc {
namespace {

// Takes one identifier from the front of `text`. Empty if there is none.
std::string ConsumeIdentifier(std::string_view& text, char quote, bool fold_case) {
  std::string name;
  if (!text.starts_with(quote)) {
    for (; !text.empty(); text.remove_prefix(1)) {
      const char c = text.front();
      if (absl::ascii_isascii(c) && !absl::ascii_isalnum(c) && c != '_' && c != '$') break;
      name += fold_case ? absl::ascii_tolower(c) : c;
    }
    return name;
  }
  while (true) {
    const size_t end = text.find(quote, 1);
    if (end == std::string_view::npos) return "";
    name += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (!text.starts_with(quote)) return name;
    name += quote;
  }
}

}  // namespace

Sql& Sql::Add(const Sql& more) {
  parameters.insert(parameters.end(), more.parameters.begin(), more.parameters.end());
  text += more.text;
  return *this;
}

Sql& Sql::Bind(Type type, Value value) {
  text += kPlaceholder;
  parameters.push_back({std::move(type), std::move(value)});
  return *this;
}

std::string Dialect::Quote(std::string_view identifier) const {
  const std::string mark(1, quote());
  return absl::StrCat(mark, absl::StrReplaceAll(identifier, {{mark, mark + mark}}), mark);
}

std::string Dialect::Quote(const TableName& name) const {
  return name.schema.empty() ? Quote(name.table) : absl::StrCat(Quote(name.schema), ".", Quote(name.table));
}

const Dialect& DialectOf(const JdbcOptions& options) {
  return options.product == Product::kMySql ? MySqlDialect() : PostgresDialect();
}

Type BoundedDecimal(int precision, int scale) {
  precision = std::max({precision - std::min(scale, 0), scale, 1});
  const int excess = std::max(precision - Type::kMaxPrecision, 0);
  return Type::Decimal(precision - excess, std::max(scale - excess, 0));
}

Status InexactDecimal(std::string_view column, const Type& type) {
  return SqlError(kBadValue,
                  "The column `{}` holds a number that {} cannot hold exactly. Choose another type, to "
                  "which it is then rounded, with the option `customSchema`.",
                  column, type.ToSql());
}

std::optional<TableName> TableNameOf(const JdbcOptions& options) {
  const bool postgres = options.product == Product::kPostgres;
  std::string_view rest = options.relation;
  std::vector<std::string> parts;
  do {
    parts.push_back(ConsumeIdentifier(rest, DialectOf(options).quote(), /*fold_case=*/postgres));
    if (parts.back().empty()) return std::nullopt;
  } while (absl::ConsumePrefix(&rest, "."));
  if (postgres && parts.size() == 3 && parts[0] == options.database) parts.erase(parts.begin());
  if (!rest.empty() || parts.size() > 2) return std::nullopt;
  return TableName{parts.size() == 2 ? parts[0] : "", parts.back()};
}

std::string LocationOf(const JdbcOptions& options, std::string_view path) {
  if (path.empty() && options.product == Product::kPostgres) path = options.database;
  const std::string host = options.host == "localhost" ? "127.0.0.1" : options.host;
  return absl::StrCat("jdbc:", DialectOf(options).name(), "://", host, ":", options.port, path.empty() ? "" : "/",
                      path);
}

StatusOr<std::vector<std::vector<Value>>> FetchAll(Connection& connection, const Sql& query, const Schema& expected) {
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Cursor> cursor, connection.Query(query, expected));
  std::vector<ColumnBuilder> builders(cursor->types().begin(), cursor->types().end());
  std::vector<std::vector<Value>> rows;
  while (true) {
    HEARTH_ASSIGN_OR_RETURN(const bool found, cursor->Next(builders));
    if (!found) return rows;
    rows.emplace_back();
    for (ColumnBuilder& builder : builders) rows.back().push_back(builder.Finish()->ValueAt(0));
  }
}

StatusOr<TableFacts> FetchFacts(Connection& connection, const Sql& query) {
  HEARTH_ASSIGN_OR_RETURN(const auto rows, FetchAll(connection, query));
  TableFacts facts;
  if (rows.size() != 1) return facts;
  facts.path = rows[0].at(0).text();
  // A table that the server has not yet analysed claims to have no rows.
  if (rows[0].at(1).integer() > 0) facts.statistics.rows = rows[0][1].int64();
  if (facts.statistics.rows && rows[0].at(2).integer() > 0) facts.statistics.bytes = rows[0][2].int64();
  return facts;
}

StatusOr<size_t> FindColumn(const RemoteColumns& columns, std::string_view name, std::string_view asked_by) {
  std::vector<size_t> matches;
  std::vector<std::string> names;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].name == name) return i;
    if (absl::EqualsIgnoreCase(columns[i].name, name)) matches.push_back(i);
    names.push_back(columns[i].name);
  }
  if (matches.size() == 1) return matches[0];
  return SqlError(kColumnNotInTable, "The column `{}` of {} is not in the database's table. The nearest are: `{}`.",
                  name, asked_by, absl::StrJoin(NearestNames(name, names), "`, `"));
}

}  // namespace hearth::jdbc
