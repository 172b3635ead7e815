#include <algorithm>

#include "absl/strings/ascii.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kInvalidHint = AnalysisError("INVALID_HINT_PARAMETER", "42000");

std::optional<JoinHint> JoinHintNamed(std::string_view name) {
  if (name == "BROADCAST" || name == "BROADCASTJOIN" || name == "MAPJOIN") return JoinHint::kBroadcast;
  if (name == "MERGE" || name == "SHUFFLE_MERGE" || name == "MERGEJOIN" || name == "SHUFFLE_HASH") {
    return JoinHint::kShuffle;
  }
  return std::nullopt;
}

ScopePtr Mark(const ScopePtr& scope, JoinHint hint) { return WithPlan(scope, MakePlan(Hint{hint}, {scope->plan})); }

StatusOr<ScopePtr> ResolveJoinHint(const ast::Hint& node, JoinHint hint, const ast::Relation& input,
                                   const Environment& env) {
  PendingHint pending{.hint = hint, .enclosing = env.hints};
  for (const ast::ExpressionPtr& arg : node.args) {
    const bool is_string = arg->kind == ast::ExpressionKind::kLiteral && arg->type.Is(TypeId::kString);
    if (!is_string && arg->kind != ast::ExpressionKind::kColumn) {
      return SqlError(kInvalidHint, "The hint {} takes the names of tables.", node.name);
    }
    pending.relations.push_back(is_string ? ast::Name{arg->value.text()} : arg->name);
  }
  Environment inner = env;
  inner.hints = &pending;
  HEARTH_ASSIGN_OR_RETURN(const ScopePtr scope, Resolve(input, inner));
  return node.args.empty() ? Mark(scope, hint) : scope;
}

// An optional number of partitions, and then columns.
StatusOr<ast::Repartition> ReadPartitioning(const ast::Hint& node, std::string_view name) {
  using enum ast::Repartition::Kind;
  ast::Repartition result;
  for (const ast::ExpressionPtr& arg : node.args) {
    const bool is_literal = arg->kind == ast::ExpressionKind::kLiteral;
    if (is_literal && arg->type.IsIntegral() && &arg == &node.args[0] &&
        arg->value.integer() == int32_t(arg->value.int64())) {
      result.partitions = static_cast<int32_t>(arg->value.int64());
    } else if (is_literal && arg->type.Is(TypeId::kString)) {
      result.keys.push_back({ast::ColumnRef({arg->value.text()})});
    } else if (arg->kind == ast::ExpressionKind::kColumn) {
      result.keys.push_back({arg});
    } else {
      return SqlError(kInvalidHint, "The hint {} takes a number of partitions and then columns.", name);
    }
  }
  if (name == "COALESCE") {
    if (!result.partitions || !result.keys.empty())
      return SqlError(kInvalidHint, "COALESCE takes a number of partitions.");
    result.kind = kCoalesce;
  } else if (name == "REPARTITION_BY_RANGE") {
    if (result.keys.empty()) return SqlError(kInvalidHint, "REPARTITION_BY_RANGE needs at least one column.");
    result.kind = kRange;
  } else {
    result.kind = result.keys.empty() ? kRoundRobin : kHash;
  }
  return result;
}

}  // namespace

StatusOr<ScopePtr> ResolveAround(const ast::Hint& node, const ast::Relations& inputs, const Environment& env) {
  const std::string name = absl::AsciiStrToUpper(node.name);
  if (const std::optional<JoinHint> hint = JoinHintNamed(name)) return ResolveJoinHint(node, *hint, *inputs[0], env);
  HEARTH_ASSIGN_OR_RETURN(ScopePtr input, Resolve(*inputs[0], env));
  // As in Spark, an unknown hint is no error, since it cannot change the rows.
  if (name != "COALESCE" && name != "REPARTITION" && name != "REPARTITION_BY_RANGE" && name != "REBALANCE")
    return input;
  HEARTH_ASSIGN_OR_RETURN(const ast::Repartition partitioning, ReadPartitioning(node, name));
  return Apply(partitioning, input, env);
}

ScopePtr ApplyPendingHints(ScopePtr scope, const ast::Name& name, const Environment& env) {
  if (!env.hints) return scope;
  const Named relation{.qualifier = std::make_shared<const ast::Name>(name)};
  const auto names_it = [&](const ast::Name& hinted) { return relation.IsQualifiedBy(hinted, env.case_sensitive()); };
  for (const PendingHint* pending = env.hints; pending; pending = pending->enclosing) {
    if (std::ranges::any_of(pending->relations, names_it)) scope = Mark(scope, pending->hint);
  }
  return scope;
}

}  // namespace hearth::analysis
