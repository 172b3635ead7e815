#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/functions/text/values.h"
#include "master/catalog/folders.h"
#include "master/catalog/table_text.h"
#include "master/session/names.h"
#include "master/session/results.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

using ast::ColumnDefinition;
using Facts = std::vector<std::pair<std::string, std::string>>;

constexpr std::string_view kColumnListing = "col_name STRING NOT NULL, data_type STRING NOT NULL, comment STRING";

ResultRow ColumnRow(const ColumnDefinition& column) {
  return {TextValue(column.field.name), TextValue(column.field.type.ToString()), TextOrNull(column.comment)};
}

ResultRows ColumnRows(const std::vector<ColumnDefinition>& columns) {
  ResultRows rows;
  for (const ColumnDefinition& column : columns) rows.push_back(ColumnRow(column));
  return rows;
}

ResultTable FactListing(const Facts& facts) {
  ResultRows rows;
  for (const auto& [name, value] : facts) rows.push_back(TextRow({name, value}));
  return MakeResult("info_name STRING NOT NULL, info_value STRING NOT NULL", rows);
}

// Empty for none.
std::string Bracketed(const ast::Properties& pairs) {
  return pairs.empty() ? "" : absl::StrCat("[", absl::StrJoin(pairs, ", ", absl::PairFormatter("=")), "]");
}

std::string StatisticsText(const std::optional<TableAnalysis>& analysis) {
  if (!analysis) return "";
  return absl::StrCat(analysis->bytes, " bytes", analysis->rows ? absl::StrCat(", ", *analysis->rows, " rows") : "");
}

// Those that it lacks are empty.
Facts FactsOf(const Table& table, const absl::TimeZone& zone) {
  return {
      {"Catalog", table.is_temporary() ? "" : std::string(kCatalogName)},
      {"Database", table.is_temporary() ? "" : table.key.database},
      {"Table", table.key.name},
      {"Created Time", absl::FormatTime("%a %b %d %H:%M:%S %Z %Y", absl::FromUnixMicros(table.created_micros), zone)},
      {"Type", std::string(table.KindName())},
      {"Provider", table.source.format},
      {"Comment", table.comment.value_or("")},
      {"View Text", table.view.sql},
      {"Table Properties", Bracketed(ShownProperties(table.properties))},
      {"Statistics", StatisticsText(table.analysis)},
      {"Location", table.location().empty() ? "" : LocationAsUrl(table.location())},
      {"Storage Properties", Bracketed(ShownOptions(table))},
  };
}

void AppendSection(std::string_view title, const ResultRows& section, ResultRows& rows) {
  if (section.empty()) return;
  rows.push_back(TextRow({"", "", ""}));
  rows.push_back(TextRow({title, "", ""}));
  rows.append_range(section);
}

void AppendDetails(const Table& table, const absl::TimeZone& zone, ResultRows& rows) {
  ResultRows details;
  for (const auto& [name, value] : FactsOf(table, zone)) {
    if (!value.empty()) details.push_back(TextRow({name, value, ""}));
  }
  AppendSection("# Detailed Table Information", details, rows);
  ResultRows defaults;
  for (const auto& [field, comment, default_sql] : table.columns) {
    if (default_sql) defaults.push_back(TextRow({field.name, field.type.ToString(), *default_sql}));
  }
  AppendSection("# Column Default Values", defaults, rows);
}

ResultTable DescribeTable(const Request& request, const Table& table, bool extended) {
  ResultRows rows = ColumnRows(table.columns);
  if (!table.source.partition_columns.empty() && !table.is_temporary()) {
    rows.push_back(TextRow({"# Partition Information", "", ""}));
    rows.push_back(TextRow({"# col_name", "data_type", "comment"}));
    for (const std::string& name : table.source.partition_columns) rows.push_back(ColumnRow(*table.FindColumn(name)));
  }
  if (extended && (!table.is_temporary() || table.analysis)) AppendDetails(table, request.eval().time_zone, rows);
  return MakeResult(kColumnListing, rows);
}

StatusOr<ResultTable> DescribeColumn(const Request& request, const Table& table, const ast::Describe& describe) {
  HEARTH_ASSIGN_OR_RETURN(const ColumnDefinition* column, GetColumn(table, absl::StrJoin(describe.column, ".")));
  const Field& field = column->field;
  Facts facts = {
      {"col_name", field.name}, {"data_type", field.type.ToString()}, {"comment", column->comment.value_or("NULL")}};
  if (!describe.extended) return FactListing(facts);
  const bool analyzed = table.analysis && table.analysis->columns.contains(field.name);
  const ColumnAnalysis found = analyzed ? table.analysis->columns.at(field.name) : ColumnAnalysis{};
  const auto bound = [&](const Value& value) { return ValueToString(value, field.type, request.eval().time_zone); };
  const auto count = [&](int64_t value) { return analyzed ? absl::StrCat(value) : "NULL"; };
  facts.append_range(Facts{{"min", bound(found.min)},
                           {"max", bound(found.max)},
                           {"num_nulls", count(found.nulls)},
                           {"distinct_count", count(found.distinct)},
                           {"avg_col_len", count(found.average_length)},
                           {"max_col_len", count(found.max_length)},
                           {"histogram", "NULL"}});
  return FactListing(facts);
}

StatusOr<ResultTable> DescribeQuery(const Request& request, const ast::RelationPtr& query) {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request.Analyze(query));
  return MakeResult(kColumnListing, ColumnRows(ColumnDefinitionsOf(SchemaOf(plan->output))));
}

StatusOr<ResultTable> DescribeDatabase(const Request& request, const ast::Describe& describe) {
  HEARTH_ASSIGN_OR_RETURN(const Database database, GetDatabase(request.session(), describe.name));
  Facts facts = {{"Catalog Name", std::string(kCatalogName)},
                 {"Namespace Name", database.name},
                 {"Comment", database.comment},
                 {"Location", LocationAsUrl(database.location)}};
  if (describe.extended) facts.emplace_back("Properties", Bracketed(ShownProperties(database.properties)));
  return FactListing(facts);
}

StatusOr<ResultTable> DescribeFunction(const Request& request, const ast::Describe& describe) {
  const std::string name = absl::AsciiStrToLower(describe.name.back());
  const FunctionRegistry& functions = *request.eval().functions;
  const Function* function = functions.Find(name);
  // Binding it gives the error, with the nearest names.
  if (function == nullptr || !function->bind) return functions.Bind(name, {}, request.eval()).status();
  const FunctionDoc& doc = function->doc;
  ResultRows rows = {TextRow({"Function: " + name}), TextRow({absl::StrCat("Usage: ", doc.doc)})};
  if (describe.extended && !doc.example.empty()) {
    rows.push_back(TextRow({absl::StrCat("Example: SELECT ", doc.example, " gives ", doc.gives)}));
  }
  return MakeResult("function_desc STRING NOT NULL", rows);
}

}  // namespace

StatusOr<ResultTable> Run(const Request& request, const ast::Describe& describe) {
  using What = ast::Describe::What;
  if (describe.what == What::kQuery) return DescribeQuery(request, describe.query);
  if (describe.what == What::kDatabase) return DescribeDatabase(request, describe);
  if (describe.what == What::kFunction) return DescribeFunction(request, describe);
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, FindTable(request.session(), describe.name));
  // It may yet be a system table or format.`path`.
  if (!table) return DescribeQuery(request, ast::MakeRelation(ast::Table{.name = describe.name}));
  if (!describe.column.empty()) return DescribeColumn(request, *table, describe);
  return DescribeTable(request, *table, describe.extended);
}

}  // namespace hearth::statements
