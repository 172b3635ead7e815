#pragma once

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "common/expr/function.h"
#include "common/plan/walk.h"

// Small tools that the optimizer's passes have in common. None looks into subqueries.
namespace hearth::optimizer {

using ColumnSet = absl::flat_hash_set<ColumnId>;

ColumnSet ColumnsOf(const Plan& plan);
// Once for each mention.
void ForEachColumn(const Expr& expr, absl::FunctionRef<void(ColumnId)> visit);
void AddColumnsRead(const Expr& expr, ColumnSet& columns);
// By all the expressions of one node.
void AddColumnsRead(const Plan& plan, ColumnSet& columns);
bool ReadsAny(const Expr& expr, const ColumnSet& columns);
bool ReadsOnly(const Expr& expr, const ColumnSet& columns);

// Counts nodes, and stops at `limit`.
size_t TreeSize(const Expr& expr, size_t limit);
// Whether it is deterministic and raises no error, so that it may be computed for rows that would not have reached it.
bool CannotFail(const Expr& expr);
// Whether every value of one exact numeric type is a value of the other.
bool IsWidening(const Type& from, const Type& to);
// Whether it is NULL in a row where all of `columns` are.
bool YieldsNull(const Expr& expr, const ColumnSet& columns, const FunctionRegistry& functions);
// Whether it is NULL or false in such a row.
bool RejectsNulls(const Expr& predicate, const ColumnSet& columns, const FunctionRegistry& functions);

// Expressions in the order in which they came, each once.
class ExprSet {
 public:
  ExprSet() = default;
  explicit ExprSet(const Exprs& exprs);

  // The position of `expr`, which is appended if it is new.
  size_t Add(const ExprPtr& expr);
  bool Contains(const ExprPtr& expr) const { return positions_.contains(expr); }
  const Exprs& exprs() const { return exprs_; }

 private:
  struct Hash {
    size_t operator()(const ExprPtr& expr) const { return HashExpr(*expr); }
  };
  struct Equal {
    bool operator()(const ExprPtr& a, const ExprPtr& b) const { return SameExpr(*a, *b); }
  };

  Exprs exprs_;
  absl::flat_hash_map<ExprPtr, size_t, Hash, Equal> positions_;
};

// Sorts expressions into classes, given the pairs that are equal.
class EqualClasses {
 public:
  void Equate(const ExprPtr& a, const ExprPtr& b);
  std::vector<Exprs> Classes();

 private:
  size_t Root(size_t member);

  ExprSet members_;
  std::vector<size_t> parents_;
};

void Append(Exprs& exprs, const Exprs& more);
// Removes and returns those that pass `test`.
Exprs Extract(Exprs& exprs, absl::FunctionRef<bool(const Expr&)> test);
// Null for no terms.
ExprPtr ConditionOf(Exprs terms);
ExprPtr MakeOr(Exprs terms);
// What the ids of `columns` stand for.
Substitutions DefinitionsOf(const std::vector<NamedExpr>& columns);
// Those that have the same value in every projection.
std::vector<NamedExpr> CommonColumns(const Expand& expand);
// Replaces each of `from` by the column at the same position in `to`.
Substitutions ByPosition(const Attributes& from, const Attributes& to);
bool IsPassThrough(const NamedExpr& column);
std::vector<NamedExpr> PassAll(const Attributes& columns);

// The keys as comparisons, and the terms of the condition.
Exprs MatchConditions(const Join& join);
// `predicate` as a key, if it equates something of one side with something of the other.
std::optional<JoinKey> AsJoinKey(const ExprPtr& predicate, const ColumnSet& right);

PlanPtr AddFilter(PlanPtr plan, Exprs predicates);
PlanPtr AddColumns(const PlanPtr& plan, const std::vector<NamedExpr>& columns);
PlanPtr MakeJoin(JoinKind kind, PlanPtr left, PlanPtr right, Exprs conditions = {});
// The same rows and columns with the sides exchanged. For inner and outer joins.
PlanPtr SwapSides(const Plan& plan);
// `plan` with exactly the columns `output`, which it has under those ids.
PlanPtr Conform(const PlanPtr& plan, const Attributes& output);
PlanPtr MakeEmpty(const Attributes& output);
// With no columns.
PlanPtr MakeOneRow();
bool IsEmpty(const Plan& plan);
bool HasAtMostOneRow(const Plan& plan);
// For a Limit that needs only the first rows of its input, how many.
std::optional<int64_t> RowsNeeded(const Plan& plan);
// Whether the expressions of this one node are deterministic.
bool IsDeterministicNode(const Plan& plan);

using Rewrite = absl::FunctionRef<PlanPtr(const PlanPtr&)>;
PlanPtr MapInputs(const PlanPtr& plan, Rewrite rewrite);
// Rebuilds bottom-up, and what is below the Shared nodes of one id only once.
PlanPtr BottomUp(const PlanPtr& plan, Rewrite rewrite);
void ForEachNode(const PlanPtr& plan, absl::FunctionRef<void(const PlanPtr&)> visit);

// Lets a pass rewrite the input of all Shared nodes with one id just once.
class SharedInputs {
 public:
  PlanPtr RewriteOnce(const PlanPtr& shared, Rewrite rewrite);

 private:
  absl::flat_hash_map<int64_t, PlanPtr> rewritten_;
};

}  // namespace hearth::optimizer
