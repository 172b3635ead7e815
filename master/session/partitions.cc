#include "master/session/partitions.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/functions/coercion.h"
#include "common/functions/text/values.h"
#include "common/sources/files/listing.h"
#include "master/session/resolver.h"
#include "master/session/results.h"

namespace hearth {
namespace {

constexpr ErrorClass kNotPartitionColumn{"NON_PARTITION_COLUMN", "42000", ErrorKind::kAnalysis};
constexpr ErrorClass kNotPartitioned{"INVALID_PARTITION_OPERATION.PARTITION_SCHEMA_IS_EMPTY", "42601",
                                     ErrorKind::kAnalysis};

Type TypeOf(const Table& table, std::string_view column) {
  return WithoutCharLengths(table.FindColumn(column)->field.type);
}

}  // namespace

StatusOr<std::vector<std::pair<std::string, Value>>> PartitionValues(const Request& request, const Table& table,
                                                                     const ast::PartitionSpec& spec) {
  for (const auto& [name, value] : spec) {
    if (table.IsPartitionColumn(name)) continue;
    return SqlError(kNotPartitionColumn, "`{}` is not a partition column of {}.", name, table.QuotedName());
  }
  std::vector<std::pair<std::string, Value>> values;
  for (const std::string& column : table.source.partition_columns) {
    const auto item =
        std::ranges::find_if(spec, [&](const auto& pair) { return absl::EqualsIgnoreCase(pair.first, column); });
    if (item == spec.end() || !item->second) continue;
    HEARTH_ASSIGN_OR_RETURN(
        const ExprPtr value,
        AnalyzeConstant(*ast::Cast(item->second, TypeOf(table, column), EvalMode::kAnsi), Resolver(request).context()));
    values.emplace_back(column, value->value);
  }
  return values;
}

StatusOr<std::vector<std::string>> ListPartitions(const Request& request, const Table& table,
                                                  const ast::PartitionSpec& spec) {
  const std::vector<std::string>& columns = table.source.partition_columns;
  if (columns.empty()) return SqlError(kNotPartitioned, "{} is not partitioned.", table.QuotedName());
  HEARTH_ASSIGN_OR_RETURN(const auto wanted, PartitionValues(request, table, spec));
  ast::RelationPtr rows = ast::MakeRelation(ast::Table{.name = table.FullName()});
  for (const auto& [column, value] : wanted) {
    const ast::Expressions sides = {ast::ColumnRef({column}), ast::Literal(TypeOf(table, column), value)};
    rows = ast::MakeRelation(ast::Filter{ast::Call("<=>", sides)}, {rows});
  }
  ast::Select distinct{.distinct = true};
  for (const std::string& column : columns) distinct.columns.push_back(ast::ColumnRef({column}));
  HEARTH_ASSIGN_OR_RETURN(const ResultTable found, request.Execute({ast::Query{ast::MakeRelation(distinct, {rows})}}));
  std::vector<std::string> names;
  for (const ResultRow& row : RowsOf(found.rows)) {
    std::string& name = names.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      std::optional<std::string> text;
      if (!row[i].is_null()) text = ValueToString(row[i], found.schema[i].type, request.eval().time_zone);
      absl::StrAppend(&name, i > 0 ? "/" : "", PartitionFolderName(columns[i], text));
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace hearth
