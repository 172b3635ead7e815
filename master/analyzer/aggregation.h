#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// Which keys each grouping set has, as positions among all the keys.
using GroupingSets = std::vector<std::vector<size_t>>;

// Collects the keys and aggregates of one query block, and makes its Aggregate node.
class Aggregation {
 public:
  // Returns the column that will hold `call`, a kAggregate. Equal calls share one.
  ExprPtr Add(const ExprPtr& call);
  // Returns a column that stands for grouping(key) or grouping_id(keys) until Rewrite.
  ExprPtr AddGroupingCall(Exprs keys, bool is_id);
  // Returns the key's position. Equal keys share one. A column keeps its id, unless the key is given a `value` that is
  // grouped in its stead.
  size_t AddKey(const ExprPtr& key, const ExprPtr& value = nullptr);
  // Call this after the last AddKey.
  void UseGroupingSets(GroupingSets sets);

  bool has_calls() const { return !results_.empty(); }
  size_t key_count() const { return keys_.size(); }
  Exprs calls() const;
  // Whether `expr` reads a column that Add or AddGroupingCall returned.
  bool IsReadBy(const Expr& expr) const;

  // Restates `expr` over the keys. Fails if it reads any of `input` in another way.
  StatusOr<ExprPtr> Rewrite(const ExprPtr& expr, const IdSet& input, const Environment& env) const;
  PlanPtr Build(const PlanPtr& input) const;

 private:
  struct GroupingCall {
    Exprs keys;
    bool is_id = false;
  };

  std::optional<size_t> FindKey(const Expr& expr) const;
  Status NotGrouped(const Expr& column) const;
  StatusOr<ExprPtr> RewriteSubquery(const ExprPtr& expr, const IdSet& input) const;
  StatusOr<ExprPtr> RewriteGroupingCall(const GroupingCall& call, const Environment& env) const;
  PlanPtr BuildGroupingSets(const PlanPtr& input) const;

  std::vector<NamedExpr> keys_;
  Exprs written_keys_;
  absl::flat_hash_map<ColumnId, size_t> column_keys_;
  std::vector<size_t> computed_keys_;
  std::optional<GroupingSets> sets_;
  Attribute grouping_id_;
  std::vector<NamedExpr> aggregates_;
  absl::flat_hash_map<size_t, std::vector<size_t>> aggregates_by_hash_;
  absl::flat_hash_map<ColumnId, GroupingCall> grouping_calls_;
  IdSet results_;
};

// After an aggregation Spark does not know ungrouped columns at all, and its error class says so.
Status AsUnresolvedIfUngrouped(const Status& status);

Status CheckDistinctKey(const Attribute& column);
// One row for each distinct row of `plan`, under the same column ids.
StatusOr<PlanPtr> Distinct(const PlanPtr& plan);

}  // namespace hearth::analysis
