// Relations that give names to others: aliases and parameters.

#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kAliasCount = AnalysisError("ASSIGNMENT_ARITY_MISMATCH", "42802");
constexpr ErrorClass kFunctionAliasCount = AnalysisError("NUM_TABLE_VALUE_ALIASES_MISMATCH", "42826");
constexpr ErrorClass kInlineAliasCount = AnalysisError("INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH", "42000");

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

}  // namespace

StatusOr<ScopePtr> NameAs(ScopePtr input, const ast::CommonTable& table) {
  return Requalify(std::move(input), table.name, table.columns, kAliasCount);
}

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

StatusOr<ScopePtr> ResolveAround(const ast::WithParameters& node, const ast::Relations& inputs,
                                 const Environment& env) {
  Environment inner = env;
  inner.parameters = &node;
  return Resolve(*inputs[0], inner);
}

}  // namespace hearth::analysis
