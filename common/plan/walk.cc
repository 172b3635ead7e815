#include "common/plan/walk.h"

#include "absl/container/flat_hash_set.h"
#include "common/plan/fields.h"

namespace hearth {
namespace {

// `expr` with the plan of that one kSubquery node rewritten.
ExprPtr WithSubquery(const ExprPtr& expr, const PlanRewrite& rewrite) {
  if (!expr->subquery) return expr;
  PlanPtr subquery = rewrite(expr->subquery);
  if (subquery == expr->subquery) return expr;
  auto copy = std::make_shared<Expr>(*expr);
  copy->subquery = std::move(subquery);
  return copy;
}

bool HasSubquery(const Expr& expr) {
  return !expr.is_column() && AnyNode(expr, [](const Expr& node) { return node.subquery != nullptr; });
}

// Applies `before` on the way down, and where that gives null, `after` on the way up.
class Rebuilder {
 public:
  Rebuilder(const PlanRewrite* before, const PlanRewrite* after) : before_(before), after_(after) {}

  PlanPtr Rebuild(const PlanPtr& plan) {
    if (const auto found = done_.find(plan.get()); found != done_.end()) return found->second;
    PlanPtr result = before_ ? (*before_)(plan) : nullptr;
    if (!result) {
      result = RebuildParts(plan);
      if (after_) result = (*after_)(result);
    }
    done_.emplace(plan.get(), result);
    return result;
  }

 private:
  PlanPtr RebuildParts(const PlanPtr& plan) {
    Plans inputs;
    inputs.reserve(plan->inputs.size());
    for (const PlanPtr& input : plan->inputs) inputs.push_back(Rebuild(input));
    return MapExprs(WithInputs(plan, std::move(inputs)), [this](const ExprPtr& expr) {
      if (!HasSubquery(*expr)) return expr;
      return Transform(expr, [this](const ExprPtr& node) {
        return WithSubquery(node, [this](const PlanPtr& subquery) { return Rebuild(subquery); });
      });
    });
  }

  const PlanRewrite* before_;
  const PlanRewrite* after_;
  absl::flat_hash_map<const Plan*, PlanPtr> done_;
};

class OuterReferenceFinder {
 public:
  Attributes Find(const PlanPtr& plan) {
    if (const auto found = known_.find(plan.get()); found != known_.end()) return found->second;
    Attributes outer;
    absl::flat_hash_set<ColumnId> seen;
    const auto add = [&](const Attributes& columns) {
      for (const Attribute& column : columns) {
        if (seen.insert(column.id).second) outer.push_back(column);
      }
    };
    const auto define = [&](const Attributes& columns) {
      for (const Attribute& column : columns) seen.insert(column.id);
    };
    for (const PlanPtr& input : plan->inputs) {
      add(Find(input));
      define(input->output);
    }
    if (plan->inputs.empty()) define(plan->output);
    for (const ExprPtr& expr : ExprsOf(*plan)) add(FreeColumns(*expr));
    for (const ExprPtr& expr : SubqueriesOf(*plan)) add(Find(expr->subquery));
    known_.emplace(plan.get(), outer);
    return outer;
  }

 private:
  absl::flat_hash_map<const Plan*, Attributes> known_;
};

class Copier {
 public:
  explicit Copier(const PlanPtr& root) {
    for (const Attribute& outer : outer_references_.Find(root)) ids_.emplace(outer.id, outer.id);
  }

  PlanPtr Copy(const PlanPtr& plan) {
    if (const auto found = done_.find(plan.get()); found != done_.end()) return found->second;
    PlanNode node = plan->node;
    std::visit([this](auto& held) { Renew(held); }, node);
    Plans inputs = plan->inputs;
    Shared* shared = std::get_if<Shared>(&node);
    if (!shared || !outer_references_.Find(plan).empty()) {
      // A correlated subplan computes something else in the copy.
      if (shared) shared->id = shared_ids_.try_emplace(shared->id, NewColumnId()).first->second;
      for (PlanPtr& input : inputs) input = Copy(input);
    }
    return done_[plan.get()] = MakePlan(std::move(node), std::move(inputs));
  }

 private:
  void Renew(Attribute& attribute) { attribute.id = NewId(attribute.id); }

  void Renew(ExprPtr& expr) {
    if (!expr) return;
    expr = Transform(expr, [this](const ExprPtr& node) -> ExprPtr {
      if (node->subquery) return WithSubquery(node, [this](const PlanPtr& subquery) { return Copy(subquery); });
      if (!node->is_column() && node->parameters.empty()) return node;
      auto copy = std::make_shared<Expr>(*node);
      if (copy->is_column()) copy->column = NewId(copy->column);
      Renew(copy->parameters);
      return copy;
    });
  }

  template <typename T>
  void Renew(T& field) {
    if constexpr (IsVector<T>) {
      for (auto& item : field) Renew(item);
    } else if constexpr (IsOptional<T>) {
      if (field) Renew(*field);
    } else if constexpr (std::is_aggregate_v<T>) {
      ForEachField(field, [this](auto& member) { this->Renew(member); });
    }
  }

  ColumnId NewId(ColumnId id) {
    const auto [entry, added] = ids_.try_emplace(id);
    if (added) entry->second = NewColumnId();
    return entry->second;
  }

  OuterReferenceFinder outer_references_;
  absl::flat_hash_map<ColumnId, ColumnId> ids_;
  absl::flat_hash_map<int64_t, int64_t> shared_ids_;
  absl::flat_hash_map<const Plan*, PlanPtr> done_;
};

}  // namespace

PlanPtr TransformPlan(const PlanPtr& plan, const PlanRewrite& rewrite) {
  return Rebuilder(nullptr, &rewrite).Rebuild(plan);
}

PlanPtr ReplaceSubplans(const PlanPtr& plan, const PlanRewrite& replace) {
  return Rebuilder(&replace, nullptr).Rebuild(plan);
}

void VisitPlan(const PlanPtr& plan, const std::function<void(const PlanPtr&)>& visit) {
  TransformPlan(plan, [&](const PlanPtr& node) {
    visit(node);
    return node;
  });
}

Exprs SubqueriesOf(const Plan& plan) {
  Exprs subqueries;
  for (const ExprPtr& expr : ExprsOf(plan)) {
    if (!HasSubquery(*expr)) continue;
    Transform(expr, [&](const ExprPtr& node) {
      if (node->subquery) subqueries.push_back(node);
      return node;
    });
  }
  return subqueries;
}

PlanPtr CopyWithFreshIds(const PlanPtr& plan) { return Copier(plan).Copy(plan); }

Attributes OuterReferences(const PlanPtr& plan) { return OuterReferenceFinder().Find(plan); }

ExprPtr Substitute(const ExprPtr& expr, const Substitutions& substitutions) {
  const auto replace_column = [&](const ExprPtr& node) {
    if (!node->is_column()) return node;
    const auto found = substitutions.find(node->column);
    return found == substitutions.end() ? node : found->second;
  };
  const auto in_node = [&](const PlanPtr& plan) {
    return MapExprs(plan, [&](const ExprPtr& inner) { return Transform(inner, replace_column); });
  };
  return Transform(expr, [&](const ExprPtr& node) {
    if (!node->subquery) return replace_column(node);
    return WithSubquery(node, [&](const PlanPtr& subquery) { return TransformPlan(subquery, in_node); });
  });
}

bool IsDeterministic(const PlanPtr& plan) {
  bool deterministic = true;
  VisitPlan(plan, [&](const PlanPtr& node) {
    for (const ExprPtr& expr : ExprsOf(*node)) deterministic = deterministic && IsDeterministic(*expr);
  });
  return deterministic;
}

PlanPtr Rename(const PlanPtr& plan, const Attributes& output) {
  Project project;
  project.columns.reserve(output.size());
  for (size_t i = 0; i < output.size(); ++i) project.columns.push_back({output[i], MakeColumnRef(plan->output[i])});
  return MakePlan(std::move(project), {plan});
}

}  // namespace hearth
