#include "master/catalog/table_text.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/settings/setting_table.h"
#include "master/catalog/folders.h"

namespace hearth {
namespace {

constexpr std::string_view kHarmlessOptions[] = {
    // Database servers.
    "batchsize", "dbtable", "driver", "fetchsize", "lowerbound", "numpartitions", "partitioncolumn", "query",
    "querytimeout", "truncate", "upperbound", "user",
    // Files.
    "charset", "columnnameofcorruptrecord", "comment", "compression", "dateformat", "datetimerebasemode", "delimiter",
    "emptyvalue", "encoding", "escape", "header", "ignoreleadingwhitespace", "ignoretrailingwhitespace", "inferschema",
    "int96rebasemode", "linesep", "mergeschema", "mode", "multiline", "nanvalue", "nullvalue", "partitionoverwritemode",
    "pathglobfilter", "quote", "quoteall", "recursivefilelookup", "sep", "timestampformat", "timestampntzformat",
    "timezone", "wholetext"};

std::string QuoteText(std::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
}

std::string ListPairs(std::string_view keyword, const ast::Properties& pairs) {
  if (pairs.empty()) return "";
  const std::string lines = absl::StrJoin(pairs, ",\n  ", [](std::string* out, const auto& pair) {
    absl::StrAppend(out, QuoteText(pair.first), " = ", QuoteText(pair.second));
  });
  return absl::StrCat(keyword, " (\n  ", lines, ")\n");
}

std::string ListColumns(const Table& table) {
  // CREATE TABLE takes none for these.
  if (table.is_in_database_server()) return "\n";
  const std::string lines =
      absl::StrJoin(table.columns, ",\n  ", [&](std::string* out, const ast::ColumnDefinition& column) {
        *out += ast::QuoteIfNeeded(column.field.name);
        if (!table.is_view())
          absl::StrAppend(out, " ", TypeToDdl(column.field.type), column.field.nullable ? "" : " NOT NULL");
        if (column.default_sql) absl::StrAppend(out, " DEFAULT ", *column.default_sql);
        if (column.comment) absl::StrAppend(out, " COMMENT ", QuoteText(*column.comment));
      });
  return absl::StrCat(" (\n  ", lines, ")\n");
}

std::string JoinIdentifiers(const ast::Identifiers& names, std::string_view separator) {
  return absl::StrJoin(names, separator,
                       [](std::string* out, const std::string& name) { *out += ast::QuoteIfNeeded(name); });
}

}  // namespace

Options ShownOptions(const Table& table) {
  Options shown = ShownProperties(table.source.options);
  for (auto& [key, value] : shown) {
    if (!std::ranges::contains(kHarmlessOptions, key)) value = kRedacted;
  }
  return shown;
}

ast::Properties ShownProperties(const ast::Properties& properties) {
  ast::Properties shown = properties;
  for (auto& [key, value] : shown) value = RedactSetting(key, value);
  return shown;
}

std::string CreateStatementOf(const Table& table) {
  std::string text = absl::StrCat("CREATE ", table.is_view() ? "VIEW " : "TABLE ",
                                  JoinIdentifiers(table.FullName(), "."), ListColumns(table));
  if (!table.is_view())
    absl::StrAppend(&text, "USING ", table.source.format, "\n", ListPairs("OPTIONS", ShownOptions(table)));
  if (!table.source.partition_columns.empty()) {
    absl::StrAppend(&text, "PARTITIONED BY (", JoinIdentifiers(table.source.partition_columns, ", "), ")\n");
  }
  if (table.comment) absl::StrAppend(&text, "COMMENT ", QuoteText(*table.comment), "\n");
  if (table.kind == Table::Kind::kExternal && !table.location().empty()) {
    absl::StrAppend(&text, "LOCATION ", QuoteText(LocationAsUrl(table.location())), "\n");
  }
  text += ListPairs("TBLPROPERTIES", ShownProperties(table.properties));
  if (table.is_view()) absl::StrAppend(&text, "AS ", table.view.sql, "\n");
  return text;
}

}  // namespace hearth
