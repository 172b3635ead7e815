#include <algorithm>

#include "absl/strings/match.h"
#include "master/cache/cache_manager.h"
#include "master/catalog/folders.h"
#include "master/catalog/table_scan.h"
#include "master/session/names.h"
#include "master/session/partitions.h"
#include "master/session/resolver.h"
#include "master/session/statements.h"
#include "master/sql/parser.h"

namespace hearth::statements {
namespace {

using ast::ColumnDefinition;
using ast::ExpressionPtr;

constexpr ErrorClass kUnsupportedOperation{"UNSUPPORTED_FEATURE.TABLE_OPERATION", "0A000", ErrorKind::kAnalysis};

bool Contains(const ast::Identifiers& names, std::string_view name) {
  return std::ranges::any_of(names, [&](const std::string& other) { return absl::EqualsIgnoreCase(other, name); });
}

StatusOr<ExpressionPtr> DefaultOf(const ColumnDefinition& column) {
  if (!column.default_sql) return ast::Literal(Type(), Value());
  return ParseExpression(*column.default_sql);
}

bool IsDefaultKeyword(const ExpressionPtr& value) {
  return value->kind == ast::ExpressionKind::kColumn && value->name.size() == 1 &&
         absl::EqualsIgnoreCase(value->name[0], "DEFAULT");
}

// In VALUES or a SELECT list, puts each column's default in place of the word DEFAULT.
StatusOr<ast::RelationPtr> FillInDefaults(const ast::RelationPtr& query, const Table& table,
                                          const ast::Identifiers& columns) {
  ast::RelationNode filled = query->node;
  std::span<ast::Expressions> rows;
  if (auto* values = std::get_if<ast::InlineTable>(&filled)) rows = values->rows;
  // With an input, the word may be the name of a column.
  if (auto* select = std::get_if<ast::Select>(&filled); select && query->input()->As<ast::OneRow>())
    rows = {&select->columns, 1};
  if (rows.empty()) return query;
  for (ast::Expressions& row : rows) {
    for (size_t i = 0; i < std::min(row.size(), columns.size()); ++i) {
      if (!IsDefaultKeyword(row[i])) continue;
      HEARTH_ASSIGN_OR_RETURN(const ColumnDefinition* column, GetColumn(table, columns[i]));
      HEARTH_ASSIGN_OR_RETURN(row[i], DefaultOf(*column));
    }
  }
  return ast::MakeRelation(std::move(filled), query->inputs, query->position);
}

// The rows to insert, with exactly the table's columns.
StatusOr<PlanPtr> PlanInsert(const Request& request, const Table& table, const ast::Insert& insert) {
  InsertTarget target{table.QuotedName(), table.schema(), insert.columns, insert.by_name};
  ast::Identifiers fixed;
  for (const auto& [name, value] : insert.partition) {
    if (!value) continue;
    target.fixed.emplace_back(name, value);
    fixed.push_back(name);
  }
  ast::Identifiers given = insert.columns;
  for (const Field& field : target.schema) {
    if (insert.columns.empty() && !insert.by_name && !Contains(fixed, field.name)) given.push_back(field.name);
  }
  HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr query, FillInDefaults(insert.query, table, given));
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request.Analyze(query));
  for (const Attribute& attribute : plan->output) {
    if (insert.by_name) given.push_back(attribute.name);
  }
  for (const ColumnDefinition& column : table.columns) {
    if (!column.default_sql || Contains(given, column.field.name) || Contains(fixed, column.field.name)) continue;
    HEARTH_ASSIGN_OR_RETURN(ExpressionPtr value, DefaultOf(column));
    target.fixed.emplace_back(column.field.name, std::move(value));
  }
  return ConformToTable(plan, target, Resolver(request).context());
}

WriteRequest WriteTo(const SourceSpec& target, const PlanPtr& rows, SaveMode mode) {
  WriteRequest write{target, mode};
  write.target.schema = SchemaOf(rows->output);
  return write;
}

// For overwrites that must leave no old row, whatever the session says about partitions that get no new ones.
Settings WithStaticOverwrite(const Request& request, SourceSpec& target) {
  target.options.erase("partitionoverwritemode");
  Settings settings = request.settings();
  settings.partition_overwrite_mode = "static";
  return settings;
}

Status CheckWritable(const Table& table) {
  if (!IsPattern(table.location())) return OkStatus();
  return SqlError(kUnsupportedOperation, "The location of {} is a pattern, and no folder to write to.",
                  table.QuotedName());
}

// Rows that were written against the table's own options could not be read back.
Status AddOptions(const Options& options, const Table& table, SourceSpec& target) {
  for (const auto& [key, value] : options) {
    const auto own = target.options.find(key);
    if (own != target.options.end() && own->second != value && key != "partitionoverwritemode") {
      return SqlError(kUnsupportedOperation, "The option `{}` of {} cannot be changed for one write.", key,
                      table.QuotedName());
    }
    target.options[key] = value;
  }
  return OkStatus();
}

Status ForgetAnalysis(const Request& request, const Table& table) {
  Metastore& metastore = request.session().metastore();
  const TablePtr latest = metastore.Find(table.key);
  if (!latest || !latest->analysis) return OkStatus();
  return metastore.Update(table.key, [](Table& changed) { changed.analysis.reset(); });
}

}  // namespace

Status InsertInto(const Request& request, const Table& table, const ast::Insert& insert) {
  HEARTH_RETURN_IF_ERROR(CheckWritable(table));
  HEARTH_ASSIGN_OR_RETURN(auto static_partition, PartitionValues(request, table, insert.partition));
  if (insert.if_partition_absent) {
    HEARTH_ASSIGN_OR_RETURN(const auto present, ListPartitions(request, table, insert.partition));
    if (!present.empty()) return OkStatus();
  }
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr rows, PlanInsert(request, table, insert));
  WriteRequest write = WriteTo(table.source, rows, insert.overwrite ? SaveMode::kOverwrite : SaveMode::kAppend);
  HEARTH_RETURN_IF_ERROR(AddOptions(insert.options, table, write.target));
  if (insert.overwrite) write.static_partition = std::move(static_partition);
  // The rows are replaced, and not the server's definition of the table.
  if (table.is_in_database_server()) write.target.options["truncate"] = "true";
  HEARTH_RETURN_IF_ERROR(request.engine().Write(rows, write, request.query_context()));
  return ForgetAnalysis(request, table);
}

Status Run(const Request& request, const ast::Insert& insert) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetTableWithData(request.session(), insert.name, "INSERT"));
  return InsertInto(request, *table, insert);
}

Status Run(const Request& request, const ast::MultiInsert& multi) {
  // A slip in a later INSERT must not leave the earlier ones done.
  for (const ast::Insert& insert : multi.inserts) {
    HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetTableWithData(request.session(), insert.name, "INSERT"));
    HEARTH_RETURN_IF_ERROR(PlanInsert(request, *table, insert).status());
  }
  for (const ast::Insert& insert : multi.inserts) HEARTH_RETURN_IF_ERROR(Run(request, insert));
  return OkStatus();
}

Status WriteNewTable(const Request& request, const Table& table, const PlanPtr& query, SaveMode mode) {
  HEARTH_RETURN_IF_ERROR(CheckWritable(table));
  Project in_table_order;
  for (const ColumnDefinition& column : table.columns) {
    in_table_order.columns.push_back(
        PassThrough(*std::ranges::find(query->output, column.field.name, &Attribute::name)));
  }
  const PlanPtr rows = MakePlan(std::move(in_table_order), {query});
  WriteRequest write = WriteTo(table.source, rows, mode == SaveMode::kIgnore ? SaveMode::kErrorIfExists : mode);
  Metastore& metastore = request.session().metastore();
  write.table_micros = table.created_micros;
  write.record_table = [&, old = metastore.Find(table.key)](bool wanted) {
    if (!wanted) return old ? metastore.Put(*old) : metastore.Remove(table);
    return metastore.Put(table);
  };
  const Settings settings = WithStaticOverwrite(request, write.target);
  return request.engine().Write(rows, write,
                                {settings, request.eval(), request.query_context().cancellation, request.record()});
}

Status Run(const Request& request, const ast::Save& save) {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr rows, request.Analyze(save.query));
  WriteRequest write = WriteTo(save.target, rows, save.mode);
  if (write.target.format.empty()) write.target.format = request.settings().default_format;
  return request.engine().Write(rows, write, request.query_context());
}

Status DeletePartitions(const Request& request, const Table& table, const ast::PartitionSpec& spec) {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr scan, ScanTable(table, request.source_context()));
  WriteRequest write = WriteTo(table.source, scan, SaveMode::kOverwrite);
  HEARTH_ASSIGN_OR_RETURN(write.static_partition, PartitionValues(request, table, spec));
  if (write.static_partition.size() != spec.size()) {
    return SqlError(kUnsupportedOperation, "Here each column in PARTITION (...) needs one value.");
  }
  const Settings settings = WithStaticOverwrite(request, write.target);
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<PendingWrite> pending, BeginWrite(write, {settings, request.eval()}));
  const Status status = pending->Commit({});
  request.engine().caches().RefreshLocation(table.location());
  return status.ok() ? ForgetAnalysis(request, table) : status;
}

Status Run(const Request& request, const ast::TruncateTable& truncate) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetTableWithData(request.session(), truncate.name, "TRUNCATE TABLE"));
  if (table->kind != Table::Kind::kManaged) {
    return SqlError(kUnsupportedOperation, "{} is external, so it cannot be truncated.", table->QuotedName());
  }
  return DeletePartitions(request, *table, truncate.partition);
}

}  // namespace hearth::statements
