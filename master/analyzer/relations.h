#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

StatusOr<ScopePtr> Resolve(const ast::Relation& relation, const Environment& env);

// leaves.cc
StatusOr<ScopePtr> ResolveLeaf(const ast::OneRow& node, const Environment& env);
StatusOr<ScopePtr> ResolveLeaf(const ast::Table& node, const Environment& env);
StatusOr<ScopePtr> ResolveLeaf(const ast::Read& node, const Environment& env);
StatusOr<ScopePtr> ResolveLeaf(const ast::LocalRelation& node, const Environment& env);
StatusOr<ScopePtr> ResolveLeaf(const ast::InlineTable& node, const Environment& env);
StatusOr<ScopePtr> ResolveLeaf(const ast::TableFunction& node, const Environment& env);
StatusOr<ScopePtr> ResolveLeaf(const ast::Resolved& node, const Environment& env);

// These resolve their own inputs, in an environment of their making.

// naming.cc
StatusOr<ScopePtr> ResolveAround(const ast::Alias& node, const ast::Relations& inputs, const Environment& env);
StatusOr<ScopePtr> ResolveAround(const ast::WithParameters& node, const ast::Relations& inputs, const Environment& env);
// `input` under the name, and any column names, of `table`.
StatusOr<ScopePtr> NameAs(ScopePtr input, const ast::CommonTable& table);
// common_tables.cc
StatusOr<ScopePtr> ResolveAround(const ast::With& node, const ast::Relations& inputs, const Environment& env);
// Null if no WITH defines `name`.
StatusOr<ScopePtr> UseCommonTable(const std::string& name, const Environment& env);
// What LIMIT ALL does.
PlanPtr WithoutRecursionRowLimits(const PlanPtr& plan);
// hints.cc
StatusOr<ScopePtr> ResolveAround(const ast::Hint& node, const ast::Relations& inputs, const Environment& env);
// Marks the relation `name` if a hint names it.
ScopePtr ApplyPendingHints(ScopePtr scope, const ast::Name& name, const Environment& env);
// joins.cc
StatusOr<ScopePtr> ResolveAround(const ast::Join& node, const ast::Relations& inputs, const Environment& env);
// set_operations.cc
StatusOr<ScopePtr> ResolveAround(const ast::SetOperation& node, const ast::Relations& inputs, const Environment& env);
StatusOr<ScopePtr> CombineSides(const ast::SetOperation& node, std::vector<ScopePtr> sides, const Environment& env);

// These are given their one input.

// select.cc
StatusOr<ScopePtr> Apply(const ast::Select& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::WithColumns& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::LateralView& node, const ScopePtr& input, const Environment& env);
// rows.cc
StatusOr<ScopePtr> Apply(const ast::Filter& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Sort& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Repartition& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Limit& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Sample& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Deduplicate& node, const ScopePtr& input, const Environment& env);
// reshaping.cc
StatusOr<ScopePtr> Apply(const ast::Pivot& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Unpivot& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::Summary& node, const ScopePtr& input, const Environment& env);
// columns.cc
StatusOr<ScopePtr> Apply(const ast::RenameColumns& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::DropColumns& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::ToDataFrame& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::ToSchema& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::FillNulls& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::DropNulls& node, const ScopePtr& input, const Environment& env);
StatusOr<ScopePtr> Apply(const ast::ReplaceValues& node, const ScopePtr& input, const Environment& env);
// Binds column names as the DataFrame API spells them. None means all columns.
StatusOr<NamedList> BindColumnNames(const ast::Identifiers& names, const ScopePtr& input, const Environment& env);

}  // namespace hearth::analysis
