// DataFrame.write and writeTo.
#include "master/connect/errors.h"
#include "master/connect/translator.h"
#include "master/session/catalog_calls.h"
#include "master/sql/parser.h"

namespace hearth::connect {
namespace {

using ast::RelationPtr;

constexpr ErrorClass kSortWithoutBuckets{"SORT_BY_WITHOUT_BUCKETING", "42601", ErrorKind::kAnalysis};

SaveMode SaveModeOf(pb::WriteOperation::SaveMode mode) {
  switch (mode) {
    case pb::WriteOperation::SAVE_MODE_APPEND:
      return SaveMode::kAppend;
    case pb::WriteOperation::SAVE_MODE_OVERWRITE:
      return SaveMode::kOverwrite;
    case pb::WriteOperation::SAVE_MODE_IGNORE:
      return SaveMode::kIgnore;
    default:
      return SaveMode::kErrorIfExists;
  }
}

StatusOr<std::vector<ast::SortOrder>> Ascending(const Repeated<std::string>& names) {
  std::vector<ast::SortOrder> keys;
  for (const std::string& name : names) {
    HEARTH_ASSIGN_OR_RETURN(keys.emplace_back().expr, NamedColumn(name));
  }
  return keys;
}

StatusOr<RelationPtr> SortedWithinFiles(RelationPtr rows, const Repeated<std::string>& columns) {
  if (columns.empty()) return rows;
  HEARTH_ASSIGN_OR_RETURN(std::vector<ast::SortOrder> keys, Ascending(columns));
  return ast::MakeRelation(ast::Sort{.keys = std::move(keys), .global = false}, {std::move(rows)});
}

// Buckets and clusters shape this write's files. The table does not record them, as no query's result depends on them.
StatusOr<RelationPtr> LaidOut(RelationPtr rows, const pb::WriteOperation& write) {
  if (!write.has_bucket_by()) {
    if (write.sort_column_names().empty()) return SortedWithinFiles(std::move(rows), write.clustering_columns());
    return SqlError(kSortWithoutBuckets, "sortBy() needs bucketBy().");
  }
  if (!write.has_table()) return SqlError(kUnsupportedFeature, "bucketBy() needs saveAsTable(), not a path.");
  ast::Repartition buckets{.partitions = write.bucket_by().num_buckets()};
  HEARTH_ASSIGN_OR_RETURN(buckets.keys, Ascending(write.bucket_by().bucket_column_names()));
  return SortedWithinFiles(ast::MakeRelation(std::move(buckets), {std::move(rows)}), write.sort_column_names());
}

StatusOr<ast::CreateTable> TableDefinition(const pb::WriteOperationV2& write) {
  ast::CreateTable table;
  HEARTH_ASSIGN_OR_RETURN(table.name, ParseMultipartName(write.table_name()));
  HEARTH_ASSIGN_OR_RETURN(table.source, MakeSourceSpec(write.provider(), write.options(), {}));
  for (const pb::Option& property : write.table_properties()) table.properties[property.key()] = property.value();
  for (const pb::Expression& column : write.partitioning_columns()) {
    if (!column.has_unresolved_attribute()) return SqlError(kUnsupportedFeature, "Hearth partitions by columns only.");
    table.source.partition_columns.push_back(column.unresolved_attribute().unparsed_identifier());
  }
  return table;
}

StatusOr<ast::StatementNode> InsertInto(ast::Insert insert, const SourceSpec& target) {
  if (!target.partition_columns.empty() || !target.paths.empty()) {
    return SqlError(kUnsupportedFeature, "A write into {} uses the table's own location and partitioning.",
                    ast::QuoteName(insert.name));
  }
  insert.options.insert(target.options.begin(), target.options.end());
  return insert;
}

}  // namespace

StatusOr<ast::StatementNode> Translator::Command(const pb::WriteOperation& write) {
  HEARTH_ASSIGN_OR_RETURN(RelationPtr query, Relation(write.input()));
  HEARTH_ASSIGN_OR_RETURN(query, LaidOut(query, write));
  std::vector<std::string> paths;
  if (write.has_path()) paths.push_back(write.path());
  HEARTH_ASSIGN_OR_RETURN(SourceSpec target, MakeSourceSpec(write.source(), write.options(), std::move(paths)));
  target.partition_columns = Strings(write.partitioning_columns());
  const SaveMode mode = SaveModeOf(write.mode());
  if (!write.has_table()) return ast::Save{std::move(query), std::move(target), mode};

  HEARTH_ASSIGN_OR_RETURN(ast::Name name, ParseMultipartName(write.table().table_name()));
  if (write.table().save_method() == pb::WriteOperation::SaveTable::TABLE_SAVE_METHOD_SAVE_AS_TABLE) {
    return ast::CreateTable{.name = std::move(name), .mode = mode, .source = std::move(target), .query = query};
  }
  // Spark ignores the writer's options, so jobs may give a `header` or `sep` that the table does not have.
  std::erase_if(target.options, [](const auto& option) { return option.first != "partitionoverwritemode"; });
  return InsertInto({.name = std::move(name), .query = query, .overwrite = mode == SaveMode::kOverwrite}, target);
}

StatusOr<ast::StatementNode> Translator::Command(const pb::WriteOperationV2& write) {
  using Write = pb::WriteOperationV2;
  HEARTH_ASSIGN_OR_RETURN(ast::CreateTable table, TableDefinition(write));
  HEARTH_ASSIGN_OR_RETURN(table.query, Relation(write.input()));
  HEARTH_ASSIGN_OR_RETURN(table.query, SortedWithinFiles(table.query, write.clustering_columns()));
  ast::Insert insert{
      .name = table.name, .query = table.query, .overwrite = write.mode() != Write::MODE_APPEND, .by_name = true};
  switch (write.mode()) {
    case Write::MODE_CREATE:
      return table;
    case Write::MODE_REPLACE:
      HEARTH_RETURN_IF_ERROR(catalog_calls::GetTable(request_, write.table_name(), std::nullopt).status());
      [[fallthrough]];
    case Write::MODE_CREATE_OR_REPLACE:
      table.mode = SaveMode::kOverwrite;
      return table;
    case Write::MODE_APPEND:
      break;
    case Write::MODE_OVERWRITE_PARTITIONS:
      insert.options["partitionoverwritemode"] = "dynamic";
      break;
    case Write::MODE_OVERWRITE:
      if (!write.overwrite_condition().literal().boolean()) {
        return SqlError(kUnsupportedFeature,
                        "A table of files cannot be overwritten by a condition. Use overwritePartitions() instead.");
      }
      insert.options["partitionoverwritemode"] = "static";
      break;
    default:
      return SqlError(kInvalidPlan, "A write has no known mode.");
  }
  return InsertInto(std::move(insert), table.source);
}

}  // namespace hearth::connect
