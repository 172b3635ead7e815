#pragma once

#include "master/optimizer/estimate.h"
#include "master/optimizer/rewriting.h"

// The guesses behind Estimator, which join ordering also makes for plans that it has not built.
namespace hearth::optimizer {

using ColumnEstimates = absl::flat_hash_map<ColumnId, ColumnEstimate>;

void AddEstimates(const Attributes& output, const Estimate& estimate, ColumnEstimates& columns);
// For a column of which nothing is known but the type.
ColumnEstimate UnknownColumn(const Type& type, double rows);
// NaN for a value that is no finite number.
double NumberOf(const Value& value);
ColumnEstimate EstimateExpr(const Expr& expr, const ColumnEstimates& columns, double rows);

// The share of rows that pass. Narrows `columns` to the values that pass.
double ApplyPredicate(const Expr& predicate, ColumnEstimates& columns);
// How many distinct values remain when a random `share` of `rows` does.
double DistinctAfterSampling(double distinct, double rows, double share);

// For columns that a join equates, how many values each is spread over. Two rows match with a chance of one in the
// larger of their two numbers.
std::vector<double> KeySpreads(std::span<const ColumnEstimate> keys);
// How much likelier rows are to match on several keys, with these spreads, than if the keys were independent.
double CompositeKeyBoost(std::span<const double> spreads, double smaller_table_rows);

struct MatchEstimate {
  double pairs = 1;         // The share of all pairs of rows that match.
  double left_matched = 1;  // The share of left rows that have a match.
};
MatchEstimate EstimateMatch(const Exprs& conditions, const ColumnEstimates& columns, const ColumnSet& right,
                            double right_rows);
// For joins that take each left row in turn: all but right and full joins.
double RowsPerLeftRow(JoinKind kind, const MatchEstimate& match, double right_rows);

double EstimateGroups(std::span<const ColumnEstimate> keys, double rows);
// Nanoseconds for each input row.
double GroupingCost(std::span<const ColumnEstimate> keys, size_t aggregates);
// Whether its values can index an array.
bool IsDense(const ColumnEstimate& column);

}  // namespace hearth::optimizer
