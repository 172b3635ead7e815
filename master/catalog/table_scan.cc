#include "master/catalog/table_scan.h"

#include <algorithm>
#include <numeric>

#include "common/functions/coercion.h"

namespace hearth {
namespace {

bool IsChar(const ast::ColumnDefinition& column) { return column.field.type.is_char(); }

// A source with what only the catalog knows: better statistics, and which of its strings are CHAR.
class TableSource final : public Source {
 public:
  TableSource(SourcePtr source, const Table& table)
      : source_(std::move(source)), schema_(source_->schema()), analysis_(table.analysis.value_or(TableAnalysis())) {
    for (const ast::ColumnDefinition& column : table.columns) {
      if (!IsChar(column)) continue;
      const auto field = std::ranges::find(schema_, column.field.name, &Field::name);
      if (field != schema_.end()) field->type = column.field.type;
    }
  }

  const Schema& schema() const override { return schema_; }
  std::string Identity() const override { return source_->Identity(); }
  std::string Describe() const override { return source_->Describe(); }
  std::vector<std::string> Locations() const override { return source_->Locations(); }
  SourcePtr WithMetadataColumn() const override { return source_->WithMetadataColumn(); }
  StatusOr<PlannedScan> PlanScan(const ScanRequest& request, const SourceContext& context) const override {
    return source_->PlanScan(request, context);
  }

  Statistics EstimateStatistics() const override {
    Statistics statistics = source_->EstimateStatistics();
    // A count that the source has just made beats one from the past.
    if (analysis_.rows && !statistics.exact_rows) {
      const auto rows = static_cast<double>(*analysis_.rows);
      if (statistics.bytes && statistics.rows > 0) *statistics.bytes *= rows / *statistics.rows;
      statistics.rows = rows;
      statistics.exact_rows = true;
    }
    if (!analysis_.columns.empty()) statistics.columns.resize(schema().size());
    for (size_t i = 0; i < statistics.columns.size(); ++i) {
      const auto found = analysis_.columns.find(schema()[i].name);
      if (found == analysis_.columns.end()) continue;
      const ColumnAnalysis& column = found->second;
      statistics.columns[i] = {column.min, column.max, column.distinct, column.nulls, column.average_length};
    }
    return statistics;
  }

 private:
  const SourcePtr source_;
  Schema schema_;
  const TableAnalysis analysis_;
};

}  // namespace

PlanPtr ScanSource(SourcePtr source) {
  Scan scan{.fields = std::vector<int>(source->schema().size()), .output = AttributesOf(source->schema())};
  std::ranges::iota(scan.fields, 0);
  for (Attribute& column : scan.output) column.type = WithoutCharLengths(column.type);
  scan.source = std::move(source);
  return MakePlan(std::move(scan));
}

StatusOr<SourcePtr> OpenTable(const Table& table, const SourceContext& context) {
  if (SourcePtr source = table.opened.Get()) return source;
  SourceSpec spec = table.source;
  // A database server says what its columns are, and files can hold NULL whatever was declared.
  if (!table.columns.empty() && !table.is_in_database_server()) {
    spec.schema = table.schema();
    for (Field& field : *spec.schema) field = {field.name, WithoutCharLengths(field.type)};
  }
  HEARTH_ASSIGN_OR_RETURN(SourcePtr source, OpenSource(spec, context));
  table.opened.Set(source);
  return source;
}

StatusOr<PlanPtr> ScanTable(const Table& table, const SourceContext& context) {
  HEARTH_ASSIGN_OR_RETURN(SourcePtr source, OpenTable(table, context));
  if (table.analysis || std::ranges::any_of(table.columns, IsChar)) {
    source = std::make_shared<const TableSource>(std::move(source), table);
  }
  return ScanSource(std::move(source));
}

}  // namespace hearth
