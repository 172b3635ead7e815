// Relations without inputs.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/column/builder.h"
#include "common/functions/coercion.h"
#include "common/plan/walk.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"
#include "master/catalog/table_scan.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kRaggedRows = AnalysisError("INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH", "42000");
constexpr ErrorClass kMixedTypes = AnalysisError("INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE", "42000");
constexpr ErrorClass kVaryingValue =
    AnalysisError("INVALID_INLINE_TABLE.CANNOT_EVALUATE_EXPRESSION_IN_INLINE_TABLE", "42000");
constexpr ErrorClass kFailedValue = AnalysisError("INVALID_INLINE_TABLE.FAILED_SQL_EXPRESSION_EVALUATION", "42000");
constexpr ErrorClass kUnknownTableFunction = AnalysisError("UNRESOLVABLE_TABLE_VALUED_FUNCTION", "42883");
constexpr ErrorClass kRangeArgument = AnalysisError("UNEXPECTED_INPUT_TYPE", "42K09");

PlanPtr OneRowPlan() { return MakePlan(Values{.rows = {.rows = 1}}); }

StatusOr<Field> InlineColumn(const Exprs& values, size_t position, const Environment& env) {
  Field field{absl::StrCat("col", position + 1), TypeId::kVoid, false};
  for (const ExprPtr& value : values) {
    const std::optional<Type> common = CommonTypeKeepingText(field.type, value->type, env);
    if (!common) {
      return SqlError(kMixedTypes, "Column {} of VALUES mixes {} and {}.", position + 1, field.type.ToSql(),
                      value->type.ToSql());
    }
    field.type = *common;
    field.nullable |= value->nullable;
  }
  return field;
}

StatusOr<ColumnPtr> EvaluateInlineColumn(const Exprs& values, const Type& type, const Environment& env) {
  ColumnBuilder builder(type);
  for (const ExprPtr& value : values) {
    if (!IsConstant(*value)) return SqlError(kVaryingValue, "VALUES can hold only constants.");
    const StatusOr<ExprPtr> literal = env.Fold(ImplicitCast(value, type, env.ansi()));
    if (!literal.ok()) return SqlError(kFailedValue, "A value in VALUES failed: {}", FormatError(literal.status()));
    builder.Append((*literal)->value);
  }
  return builder.Finish();
}

StatusOr<ScopePtr> ResolveRange(const ast::Expressions& args, const Environment& env) {
  if (args.empty() || args.size() > 4) {
    return SqlError(kWrongArgumentCount,
                    "`range` takes an end, or a start, an end, a step and a number of partitions.");
  }
  std::vector<int64_t> numbers;
  for (const ast::ExpressionPtr& arg : args) {
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr given, BindConstant(*arg, "Each argument of `range`", env));
    if (given->value.is_null() || !(given->type.IsNumeric() || given->type.Is(TypeId::kString))) {
      return SqlError(kRangeArgument, "The arguments of `range` must be numbers, and not NULL.");
    }
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr number,
                            env.Fold(env.Cast(given, numbers.size() < 3 ? TypeId::kLong : TypeId::kInt)));
    numbers.push_back(number->value.int64());
  }
  if (numbers.size() == 1) numbers.insert(numbers.begin(), 0);
  if (numbers.size() == 2) numbers.push_back(1);
  const std::optional<int> partitions = numbers.size() == 4 ? std::optional<int>(numbers[3]) : std::nullopt;
  HEARTH_ASSIGN_OR_RETURN(SourcePtr source, OpenRange(numbers[0], numbers[1], numbers[2], partitions));
  return ScopeOf(ScanSource(std::move(source)));
}

}  // namespace

StatusOr<ScopePtr> ResolveLeaf(const ast::OneRow&, const Environment&) { return ScopeOf(OneRowPlan()); }

StatusOr<ScopePtr> ResolveLeaf(const ast::Table& node, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const ast::Name name, node.identifier ? BindIdentifier(*node.identifier, env) : node.name);
  if (name.size() == 1) {
    HEARTH_ASSIGN_OR_RETURN(ScopePtr common, UseCommonTable(name[0], env));
    if (common) return ApplyPendingHints(std::move(common), name, env);
  }
  HEARTH_ASSIGN_OR_RETURN(ResolvedTable table, env.context().catalog.Resolve(name, node.options));
  const PlanPtr plan = CopyWithFreshIds(table.plan);
  const auto qualifier = std::make_shared<const ast::Name>(std::move(table.qualifier));
  NamedList columns;
  columns.reserve(plan->output.size());
  for (const Attribute& attribute : plan->output) columns.push_back(ColumnOf(attribute, qualifier));
  return ApplyPendingHints(ScopeOf(plan, std::move(columns)), *qualifier, env);
}

StatusOr<ScopePtr> ResolveLeaf(const ast::Read& node, const Environment& env) {
  const AnalysisContext& context = env.context();
  HEARTH_ASSIGN_OR_RETURN(SourcePtr source, OpenSource(node.source, {context.settings, context.eval, context.cores}));
  return ScopeOf(ScanSource(std::move(source)));
}

StatusOr<ScopePtr> ResolveLeaf(const ast::LocalRelation& node, const Environment&) {
  return ScopeOf(MakePlan(Values{AttributesOf(node.schema), node.rows}));
}

StatusOr<ScopePtr> ResolveLeaf(const ast::InlineTable& node, const Environment& env) {
  std::vector<Exprs> columns(node.rows.empty() ? 0 : node.rows[0].size());
  for (const ast::Expressions& row : node.rows) {
    if (row.size() != columns.size()) {
      return SqlError(kRaggedRows, "VALUES has rows of both {} and {} columns.", columns.size(), row.size());
    }
    for (size_t i = 0; i < row.size(); ++i) {
      HEARTH_ASSIGN_OR_RETURN(columns[i].emplace_back(), BindAlone(*row[i], env));
    }
  }
  Schema schema;
  Batch rows{.rows = node.rows.size()};
  for (size_t i = 0; i < columns.size(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(schema.emplace_back(), InlineColumn(columns[i], i, env));
    HEARTH_ASSIGN_OR_RETURN(rows.columns.emplace_back(), EvaluateInlineColumn(columns[i], schema[i].type, env));
    if (node.rows[0][i]->kind == ast::ExpressionKind::kAlias) schema[i].name = node.rows[0][i]->name[0];
  }
  return ScopeOf(MakePlan(Values{AttributesOf(schema), std::move(rows)}));
}

StatusOr<ScopePtr> ResolveLeaf(const ast::TableFunction& node, const Environment& env) {
  if (node.name.size() == 1 && absl::EqualsIgnoreCase(node.name[0], "range")) return ResolveRange(node.args, env);
  if (node.name.size() > 1 || !IsGenerator(absl::AsciiStrToLower(node.name[0]))) {
    return SqlError(kUnknownTableFunction, "No table function is named {}.", ast::QuoteName(node.name));
  }
  Block block(ScopeOf(OneRowPlan()));
  HEARTH_ASSIGN_OR_RETURN(Generator generator, Binder(env, block, Clause::kOther).BindGenerator(node.name, node.args));
  return ProjectOnto(block.input, MakePlan(std::move(generator.node), {block.input->plan}), generator.columns);
}

StatusOr<ScopePtr> ResolveLeaf(const ast::Resolved& node, const Environment&) {
  return ScopeOf(CopyWithFreshIds(node.plan));
}

}  // namespace hearth::analysis
