// Relations that give names to others: aliases, WITH and parameters.

#include <algorithm>

#include "common/plan/walk.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kAliasCount = AnalysisError("ASSIGNMENT_ARITY_MISMATCH", "42802");
constexpr ErrorClass kFunctionAliasCount = AnalysisError("NUM_TABLE_VALUE_ALIASES_MISMATCH", "42826");
constexpr ErrorClass kInlineAliasCount = AnalysisError("INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH", "42000");
constexpr ErrorClass kDuplicateName{"DUPLICATED_CTE_NAMES", "42602", ErrorKind::kParse};

// A relation of its own, whose columns are qualified by `name` and, if any `columns` are given, renamed.
StatusOr<ScopePtr> Requalify(ScopePtr input, const std::string& name, const ast::Identifiers& columns,
                             const ErrorClass& if_miscounted) {
  if (!columns.empty()) {
    if (columns.size() != input->columns.size()) {
      return SqlError(if_miscounted, "`{}` has {} columns, but is given {} column names.", name, input->columns.size(),
                      columns.size());
    }
    NamedList renamed;
    for (const Named& column : input->columns) renamed.push_back({column.expr, columns[renamed.size()]});
    input = ProjectOnto(input, input->plan, renamed);
  }
  const auto qualifier = std::make_shared<const ast::Name>(1, name);
  NamedList qualified = input->columns.list();
  for (Named& column : qualified) column.qualifier = qualifier;
  return ScopeOf(input->plan, std::move(qualified));
}

ScopePtr Use(const CommonTables::Table& table, Analysis& analysis) {
  const PlanPtr& definition = table.scope->plan;
  analysis.shares_plans |= table.shared_id != 0;
  const PlanPtr plan =
      table.shared_id == 0
          ? CopyWithFreshIds(definition)
          : MakePlan(Shared{table.shared_id, AttributesOf(SchemaOf(definition->output))}, {definition});
  absl::flat_hash_map<ColumnId, ColumnId> origins;
  NamedList columns;
  for (const Named& defined : table.scope->columns) {
    Named& column = columns.emplace_back(ColumnOf(plan->output[columns.size()], defined.qualifier));
    column.origin = origins.try_emplace(defined.origin, column.origin).first->second;
  }
  return ScopeOf(plan, std::move(columns));
}

}  // namespace

StatusOr<ScopePtr> ResolveAround(const ast::Alias& node, const ast::Relations& inputs, const Environment& env) {
  Environment inner = env;
  inner.hints = nullptr;
  const ast::Relation& relation = *inputs[0];
  HEARTH_ASSIGN_OR_RETURN(ScopePtr input, Resolve(relation, inner));
  const ErrorClass& if_miscounted = relation.As<ast::TableFunction>() ? kFunctionAliasCount
                                    : relation.As<ast::InlineTable>() ? kInlineAliasCount
                                                                      : kAliasCount;
  HEARTH_ASSIGN_OR_RETURN(ScopePtr aliased, Requalify(std::move(input), node.name, node.columns, if_miscounted));
  return ApplyPendingHints(std::move(aliased), {node.name}, env);
}

StatusOr<ScopePtr> ResolveAround(const ast::With& node, const ast::Relations& inputs, const Environment& env) {
  CommonTables defined{.enclosing = env.common_tables};
  Environment inner = env;
  inner.common_tables = &defined;
  inner.hints = nullptr;
  for (const ast::CommonTable& table : node.tables) {
    if (std::ranges::any_of(defined.tables, [&](const auto& other) { return env.SameName(other.name, table.name); })) {
      return SqlError(kDuplicateName, "WITH defines `{}` twice.", table.name);
    }
    if (node.recursive) defined.tables.push_back({table.name});
    HEARTH_ASSIGN_OR_RETURN(ScopePtr scope, Resolve(*table.query, inner));
    if (node.recursive) defined.tables.pop_back();
    HEARTH_ASSIGN_OR_RETURN(scope, Requalify(std::move(scope), table.name, table.columns, kAliasCount));
    const bool correlated = env.outer && !OuterReferences(scope->plan).empty();
    defined.tables.push_back({table.name, std::move(scope), correlated ? 0 : NewColumnId()});
  }
  return Resolve(*inputs[0], inner);
}

StatusOr<ScopePtr> ResolveAround(const ast::WithParameters& node, const ast::Relations& inputs,
                                 const Environment& env) {
  Environment inner = env;
  inner.parameters = &node;
  return Resolve(*inputs[0], inner);
}

StatusOr<ScopePtr> UseCommonTable(const std::string& name, const Environment& env) {
  for (const CommonTables* level = env.common_tables; level; level = level->enclosing) {
    for (const CommonTables::Table& table : level->tables) {
      if (!env.SameName(table.name, name)) continue;
      if (table.scope) return Use(table, env.analysis);
      return SqlError(kUnsupportedFeature, "`{}` refers to itself, and recursive WITH is not supported.", name);
    }
  }
  return nullptr;
}

}  // namespace hearth::analysis
