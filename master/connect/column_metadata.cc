#include "master/connect/column_metadata.h"

#include <simdjson.h>

#include "common/plan/walk.h"

namespace hearth::connect {
namespace {

// As in Spark, it follows a column that is passed on or renamed, and the first input of a union.
class MetadataFinder {
 public:
  void Visit(const Plan& plan) {
    if (const auto* project = plan.As<Project>()) Note(project->columns);
    if (const auto* aggregate = plan.As<Aggregate>()) Note(aggregate->keys);
    if (!plan.As<Union>() && !plan.As<Shared>()) return;
    for (size_t i = 0; i < plan.output.size(); ++i) Set(plan.output[i].id, Of(plan.input()->output[i].id));
  }

  std::string Of(ColumnId column) const {
    const auto found = metadata_.find(column);
    return found == metadata_.end() ? "" : found->second;
  }

 private:
  void Note(const std::vector<NamedExpr>& columns) {
    for (const auto& [attribute, expr] : columns) {
      if (expr->IsCall("with_metadata")) Set(attribute.id, expr->args[1]->value.text());
      if (expr->is_column()) Set(attribute.id, Of(expr->column));
    }
  }
  void Set(ColumnId column, std::string json) {
    if (!json.empty()) metadata_[column] = std::move(json);
  }

  absl::flat_hash_map<ColumnId, std::string> metadata_;
};

}  // namespace

ast::ExpressionPtr WithMetadata(ast::ExpressionPtr value, std::string_view json) {
  return ast::Call("with_metadata", {std::move(value), ast::StringLiteral(json)});
}

ast::RelationPtr WithMetadataOfSchema(ast::RelationPtr rows, std::string_view schema) {
  simdjson::dom::parser parser;
  simdjson::dom::array fields;
  if (parser.parse(schema.data(), schema.size())["fields"].get(fields)) return rows;
  ast::WithColumns annotate;
  for (const simdjson::dom::element field : fields) {
    std::string_view name;
    simdjson::dom::object metadata;
    if (field["name"].get(name) || field["metadata"].get(metadata) || metadata.size() == 0) continue;
    annotate.columns.push_back(
        ast::As(WithMetadata(ast::ColumnRef({std::string(name)}), simdjson::minify(metadata)), std::string(name)));
  }
  return annotate.columns.empty() ? rows : ast::MakeRelation(std::move(annotate), {std::move(rows)});
}

std::vector<std::string> MetadataOfColumns(const PlanPtr& plan) {
  MetadataFinder finder;
  VisitPlan(plan, [&](const PlanPtr& node) { finder.Visit(*node); });
  std::vector<std::string> metadata;
  for (const Attribute& column : plan->output) metadata.push_back(finder.Of(column.id));
  return metadata;
}

}  // namespace hearth::connect
