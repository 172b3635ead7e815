#include <cmath>

#include "master/cache/cache_manager.h"
#include "master/catalog/table_scan.h"
#include "master/session/names.h"
#include "master/session/resolver.h"
#include "master/session/results.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

using ast::Call;

constexpr ErrorClass kUncachedView{"UNSUPPORTED_FEATURE.ANALYZE_UNCACHED_TEMP_VIEW", "0A000", ErrorKind::kAnalysis};
constexpr ErrorClass kUnsupportedColumn{"UNSUPPORTED_FEATURE.ANALYZE_UNSUPPORTED_COLUMN_TYPE", "0A000",
                                        ErrorKind::kAnalysis};
constexpr size_t kAggregatesPerColumn = 4;

bool CanAnalyze(const Type& type) {
  return !type.IsNested() && !type.Is(TypeId::kCalendarInterval) && !type.Is(TypeId::kVoid);
}

// The size that Spark reports for each value of a type that is not text.
int64_t WidthOf(const Type& type) {
  if (type.IsReal()) return type.Is(TypeId::kFloat) ? 4 : 8;
  return type.Is(TypeId::kDecimal) ? std::max(type.range().Width(), 8) : type.range().Width();
}

StatusOr<Schema> ColumnsToAnalyze(const ast::AnalyzeTable& analyze, const Table& table) {
  Schema fields;
  for (const Field& field : table.schema()) {
    if (analyze.all_columns && CanAnalyze(field.type)) fields.push_back(field);
  }
  for (const std::string& name : analyze.columns) {
    HEARTH_ASSIGN_OR_RETURN(const ast::ColumnDefinition* column, GetColumn(table, name));
    if (!CanAnalyze(column->field.type)) {
      return SqlError(kUnsupportedColumn, "`{}` is of the type {}, which has no statistics.", name,
                      column->field.type.ToSql());
    }
    fields.push_back(column->field);
  }
  return fields;
}

// Values, distinct values, and then the bounds or, for text, the average and greatest length.
ast::Expressions AggregatesFor(const Field& field) {
  const ast::ExpressionPtr column = ast::ColumnRef({field.name});
  const bool text = field.type.storage() == Storage::kText;
  const ast::ExpressionPtr measure = text ? Call("length", {column}) : column;
  return {Call("count", {column}), Call("approx_count_distinct", {column}), Call(text ? "avg" : "min", {measure}),
          Call("max", {measure})};
}

ColumnAnalysis ReadAggregates(const Type& type, int64_t rows, std::span<const Value> found) {
  ColumnAnalysis column{.nulls = rows - found[0].int64(), .distinct = std::min(found[0].int64(), found[1].int64())};
  if (type.storage() == Storage::kText) {
    column.average_length = static_cast<int64_t>(std::ceil(found[2].real()));
    column.max_length = found[3].int64();
  } else {
    column.min = found[2];
    column.max = found[3];
    column.average_length = column.max_length = WidthOf(type);
  }
  return column;
}

Status Count(const Request& request, const PlanPtr& rows, const Schema& fields, TableAnalysis& analysis) {
  ast::Select select{.columns = {Call("count", {ast::Literal(TypeId::kInt, Value::Integer(1))})}};
  for (const Field& field : fields) select.columns.append_range(AggregatesFor(field));
  const ast::RelationPtr query = ast::MakeRelation(std::move(select), {ast::MakeRelation(ast::Resolved{rows})});
  HEARTH_ASSIGN_OR_RETURN(const ResultTable result, request.Execute({ast::Query{query}}));
  const ResultRow found = RowsOf(result.rows)[0];
  if (analysis.rows != found[0].int64()) analysis.columns.clear();
  analysis.rows = found[0].int64();
  for (size_t i = 0; i < fields.size(); ++i) {
    analysis.columns[fields[i].name] =
        ReadAggregates(fields[i].type, *analysis.rows, std::span(found).subspan(1 + i * kAggregatesPerColumn));
  }
  return OkStatus();
}

StatusOr<int64_t> BytesOf(const Request& request, const Table& table, const PlanPtr& rows) {
  if (!table.is_view()) {
    HEARTH_ASSIGN_OR_RETURN(const SourcePtr source, OpenTable(table, request.source_context()));
    return source->StoredBytes();
  }
  CacheManager& caches = request.engine().caches();
  if (!caches.Lookup(rows, request.eval())) {
    return SqlError(kUncachedView, "The view {} has statistics only while it is cached.", table.QuotedName());
  }
  HEARTH_RETURN_IF_ERROR(request.engine().FillCaches(rows, request.query_context()));
  const std::shared_ptr<const Statistics> statistics = caches.StatisticsOf(rows, request.eval());
  return statistics ? static_cast<int64_t>(statistics->bytes.value_or(0)) : 0;
}

Status AnalyzeOne(const Request& request, const ast::AnalyzeTable& analyze, const Table& table) {
  HEARTH_ASSIGN_OR_RETURN(const Schema fields, ColumnsToAnalyze(analyze, table));
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr rows, Resolver(request).PlanOf(table));
  HEARTH_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(request, table, rows));
  // Earlier findings stand only if the data seems unchanged.
  TableAnalysis analysis = table.analysis && table.analysis->bytes == bytes ? *table.analysis : TableAnalysis{bytes};
  if (!analyze.no_scan) HEARTH_RETURN_IF_ERROR(Count(request, rows, fields, analysis));
  return request.session().metastore().Update(table.key, [&](Table& changed) {
    if (changed.created_micros == table.created_micros) changed.analysis = analysis;
  });
}

}  // namespace

Status Run(const Request& request, const ast::AnalyzeTable& analyze) {
  if (!analyze.whole_database) {
    HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetTable(request.session(), analyze.name));
    return AnalyzeOne(request, analyze, *table);
  }
  HEARTH_ASSIGN_OR_RETURN(const std::vector<TablePtr> tables, VisibleTables(request.session(), analyze.name));
  for (const TablePtr& table : tables) {
    if (!table->is_view() && !table->is_temporary()) HEARTH_RETURN_IF_ERROR(AnalyzeOne(request, analyze, *table));
  }
  return OkStatus();
}

}  // namespace hearth::statements
