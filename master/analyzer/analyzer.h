#pragma once

#include "master/catalog/catalog.h"

namespace hearth {

using ValueRows = std::vector<std::vector<Value>>;

// What the meaning of a query depends on. The references must outlive the call that is given them.
struct AnalysisContext {
  const Catalog& catalog;
  const Settings& settings;
  const EvalContext& eval;
  int cores = 1;  // In the whole cluster.
  std::string user;
  // Runs a plan to its end, for a pivot that must find its own values.
  std::function<StatusOr<ValueRows>(const PlanPtr&)> run;
  // By its plan id, the start of a DataFrame's RepeatableSeeds, if it has any.
  std::function<std::optional<uint64_t>(int64_t)> seeds_of;
};

// Resolves names, binds functions and checks types. Parameters get their values from ast::WithParameters.
StatusOr<PlanPtr> Analyze(const ast::Relation& relation, const AnalysisContext& context);

// A kLiteral with the value of an expression that reads no column.
StatusOr<ExprPtr> AnalyzeConstant(const ast::Expression& expression, const AnalysisContext& context);

// Where the rows of an INSERT go.
struct InsertTarget {
  std::string name;  // Of the table, for errors.
  Schema schema;
  // The columns that the query fills, in its order. None means all that are not in `fixed`. The rest are NULL.
  ast::Identifiers columns;
  bool by_name = false;  // The query's own names stand for `columns`.
  // PARTITION (name = value).
  std::vector<std::pair<std::string, ast::ExpressionPtr>> fixed;
};

// `query` with exactly the target's columns, cast by Spark's rules for storing values.
StatusOr<PlanPtr> ConformToTable(const PlanPtr& query, const InsertTarget& target, const AnalysisContext& context);

}  // namespace hearth
