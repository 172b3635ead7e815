#pragma once

#include "master/analyzer/aggregation.h"
#include "master/analyzer/file_metadata.h"
#include "master/analyzer/generators.h"
#include "master/analyzer/windows.h"

namespace hearth::analysis {

// One SELECT while it is being bound. Its expressions are over the input, and over columns that stand for aggregates,
// window calls, generators and earlier items. Build puts the nodes that compute these in order.
struct Block {
  struct Item {
    Named value;
    std::vector<size_t> reads;  // The earlier items that it names.
  };
  struct TimeWindow {
    Exprs args;
    Generator generator;
  };

  explicit Block(ScopePtr from) : input(std::move(from)) {}

  // Returns the item's column.
  const Named& Add(const Named& value, std::vector<size_t> reads = {});
  // Returns the key's position.
  StatusOr<size_t> AddKey(const ExprPtr& key, const Environment& env);
  bool aggregates() const { return grouped || aggregation.has_calls(); }
  bool IsWindowOrGeneratorReadBy(const Expr& expr) const;
  // Remembers a subquery, so that one in GROUP BY can be replaced by its twin among the items.
  PlanPtr MatchSubquery(const PlanPtr& subquery, bool is_key);
  // The input's plan, with all the columns that are read from it.
  PlanPtr InputPlan() const;
  // A plan with a column for each item.
  StatusOr<PlanPtr> Build(const Environment& env) const;

  ScopePtr input;
  std::vector<ColumnId> dropped;  // Columns that are read, though the input no longer yields them.
  std::vector<MetadataScan> metadata_scans;
  IdSet outer_columns;  // Those of the outer query that are read.
  const std::vector<std::pair<std::string, ast::WindowSpec>>* named_windows = nullptr;
  bool grouped = false;            // It has a GROUP BY or a HAVING.
  bool has_grouping_sets = false;  // So a key that is passed on becomes another column, which may be NULL.

  Plans subqueries;
  std::vector<TimeWindow> time_windows;
  Aggregation aggregation;
  Item having;
  Windows windows;
  std::vector<Generate> generators;
  std::vector<Item> items;
  ColumnSet outputs;  // One for each item.
  Projection projection;
  PlanPtr built;  // What Build gave when the block became a Scope.
};

}  // namespace hearth::analysis
