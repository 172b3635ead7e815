#include "master/optimizer/selectivity.h"

#include <algorithm>
#include <cmath>

namespace hearth::optimizer {
namespace {

constexpr double kUnknownShare = 1.0 / 3;
constexpr double kPatternShare = 0.05;
constexpr double kGuessedEqualShare = 0.04;
constexpr double kSmallestShare = 1e-4;  // For a range that seems empty. The bounds may be guesses.

double Lookup(const ColumnEstimates& columns, const Expr& expr, double ColumnEstimate::* field) {
  return EstimateExpr(expr, columns, 1e9).*field;
}

void ScaleValues(ColumnEstimate& column, double share) {
  column.distinct = std::max(1.0, column.distinct * share);
  column.domain = std::max(1.0, column.domain * share);
}

double KeepValues(ColumnEstimate& column, double count) {
  const double one =
      column.guessed && !column.has_range() ? std::max(1 / column.domain, kGuessedEqualShare) : 1 / column.domain;
  const double share = std::min(1.0, count * one) * (1 - std::exchange(column.null_fraction, 0));
  column.distinct = std::min(column.distinct, count);
  column.domain = std::min(column.domain, count);
  column.guessed = false;
  return share;
}

double KeepRange(ColumnEstimate& column, std::string_view comparison, const Expr& literal) {
  const double bound = NumberOf(literal.value);
  if (!column.has_range() || std::isnan(bound)) return kUnknownShare;
  const double step = literal.type.IsReal() ? 0 : 1;
  const double gap = comparison.ends_with('=') ? 0 : step;
  const double before = column.max - column.min + step;
  if (comparison.starts_with('<')) {
    column.max = std::min(column.max, bound - gap);
  } else {
    column.min = std::max(column.min, bound + gap);
  }
  const double kept = before > 0 ? (column.max - column.min + step) / before : 1;
  const double share = column.has_range() && kept > 0 && std::isfinite(kept) ? kept : kSmallestShare;
  ScaleValues(column, share);
  return share * (1 - std::exchange(column.null_fraction, 0));
}

// Without narrowing anything.
double ShareOf(const Expr& predicate, const ColumnEstimates& columns) {
  ColumnEstimates scratch;
  ForEachColumn(predicate, [&](ColumnId id) {
    if (const auto found = columns.find(id); found != columns.end()) scratch.insert(*found);
  });
  return ApplyPredicate(predicate, scratch);
}

double ApplyComparison(const Expr& call, ColumnEstimates& columns) {
  const Expr& subject = *call.args[0];
  const bool equality = call.name == "=" || call.name == "<=>" || call.name == "in";
  if (!std::ranges::all_of(std::span(call.args).subspan(1), &Expr::is_literal)) {
    if (!equality) return 0.5;
    return 1 / std::max(Lookup(columns, subject, &ColumnEstimate::domain),
                        Lookup(columns, *call.args[1], &ColumnEstimate::domain));
  }
  ColumnEstimate column = EstimateExpr(subject, columns, 1e9);
  const double share =
      equality ? KeepValues(column, call.args.size() - 1) : KeepRange(column, call.name, *call.args[1]);
  if (subject.is_column()) columns[subject.column] = column;
  return share;
}

void EstimateRange(const Expr& call, const ColumnEstimate& input, ColumnEstimate& result) {
  constexpr double kDaysInYear = 365.2425;
  const Type& from = call.args[0]->type;
  const auto set_range = [&](double min, double max) {
    result.min = min;
    result.max = max;
    if (call.type.IsReal() || max - min + 1 >= result.domain) return;
    result.distinct = std::min(result.distinct, result.domain = max - min + 1);
    result.guessed = false;
  };
  if (call.name == "month") set_range(1, 12);
  if (!input.has_range()) return;
  if (call.name == "cast" && from.IsNumeric() && call.type.IsNumeric()) {
    const double factor = std::pow(10, call.type.scale() - from.scale());
    set_range(input.min * factor, input.max * factor);
  } else if (call.name == "year" && from.Is(TypeId::kDate)) {
    set_range(1970 + std::floor(input.min / kDaysInYear), 1970 + std::floor(input.max / kDaysInYear));
  }
}

}  // namespace

void AddEstimates(const Attributes& output, const Estimate& estimate, ColumnEstimates& columns) {
  columns.reserve(columns.size() + output.size());
  for (size_t i = 0; i < output.size(); ++i) columns[output[i].id] = estimate.columns[i];
}

ColumnEstimate UnknownColumn(const Type& type, double rows) {
  constexpr double kTextBytes = 24;
  constexpr double kNestedBytes = 64;
  ColumnEstimate column;
  column.table_rows = std::max(1.0, rows);
  column.distinct = column.domain = type.Is(TypeId::kBoolean) ? 2 : column.table_rows;
  if (type.storage() == Storage::kInteger) column.bytes = type.range().Width();
  if (type.storage() == Storage::kText) column.bytes = kTextBytes;
  if (type.IsNested()) column.bytes = kNestedBytes;
  return column;
}

double NumberOf(const Value& value) {
  if (value.kind() == Value::Kind::kInteger) return static_cast<double>(value.integer());
  return value.kind() == Value::Kind::kReal && std::isfinite(value.real()) ? value.real() : NAN;
}

ColumnEstimate EstimateExpr(const Expr& expr, const ColumnEstimates& columns, double rows) {
  if (const auto found = columns.find(expr.column); expr.is_column() && found != columns.end()) return found->second;
  ColumnEstimate result = UnknownColumn(expr.type, rows);
  if (expr.is_literal()) {
    result.distinct = result.domain = 1;
    result.null_fraction = expr.value.is_null();
    result.guessed = false;
  }
  if (expr.kind != ExprKind::kCall || !expr.deterministic) return result;
  // A function has no more values than its arguments have combinations.
  double distinct = 1;
  double domain = 1;
  ColumnEstimate first;
  for (size_t i = 0; i < expr.args.size(); ++i) {
    const ColumnEstimate arg = EstimateExpr(*expr.args[i], columns, rows);
    if (i == 0) first = arg;
    distinct *= arg.distinct;
    domain *= arg.domain;
  }
  result.distinct = std::min(result.distinct, distinct);
  result.domain = std::min(expr.args.size() == 1 ? domain : result.domain, domain);
  if (expr.name == "cast") {
    result.guessed = first.guessed;
    result.table_rows = first.table_rows;
  }
  if (!expr.args.empty()) EstimateRange(expr, first, result);
  return result;
}

double ApplyPredicate(const Expr& predicate, ColumnEstimates& columns) {
  if (predicate.is_literal()) return predicate.value.integer() == 1;
  if (predicate.kind != ExprKind::kCall) return 0.5;
  const std::string& name = predicate.name;
  double share = 1;
  if (name == "and") {
    for (const ExprPtr& term : predicate.args) share *= ApplyPredicate(*term, columns);
    return share;
  }
  if (name == "or") {
    for (const ExprPtr& branch : predicate.args) share *= 1 - ShareOf(*branch, columns);
    return 1 - share;
  }
  if (name == "not") return std::max(kPatternShare, 1 - ShareOf(*predicate.args[0], columns));
  if (name == "<>") return std::max(0.5, 1 - ShareOf(*MakePredicate("=", predicate.args), columns));
  if (name == "isnull" || name == "isnotnull") {
    const double nulls = Lookup(columns, *predicate.args[0], &ColumnEstimate::null_fraction);
    return name == "isnull" ? std::max(nulls, kPatternShare) : std::max(1 - nulls, kPatternShare);
  }
  if (name == "in" || name == "=" || name.starts_with('<') || name.starts_with('>'))
    return ApplyComparison(predicate, columns);
  const bool pattern =
      name == "like" || name == "rlike" || name == "startswith" || name == "endswith" || name == "contains";
  return pattern ? std::max(kPatternShare, 0.5 / Lookup(columns, *predicate.args[0], &ColumnEstimate::domain))
                 : kUnknownShare;
}

double DistinctAfterSampling(double distinct, double rows, double share) {
  if (share >= 1) return distinct;
  return std::max(1.0, distinct * -std::expm1(std::max(1.0, rows / distinct) * std::log1p(-share)));
}

std::vector<double> KeySpreads(std::span<const ColumnEstimate> keys) {
  double smallest_domain = INFINITY;
  double smallest_table = INFINITY;
  for (const ColumnEstimate& key : keys) {
    smallest_domain = std::min(smallest_domain, key.domain);
    smallest_table = std::min(smallest_table, key.table_rows);
  }
  std::vector<double> spreads;
  for (const ColumnEstimate& key : keys) {
    // With nothing better to go by, take it for a foreign key to the smallest table.
    spreads.push_back(std::max(smallest_domain, key.guessed ? std::min(key.distinct, smallest_table) : key.distinct));
  }
  return spreads;
}

double CompositeKeyBoost(std::span<const double> spreads, double smaller_table_rows) {
  if (spreads.size() < 2) return 1;
  double combinations = 1;
  for (const double spread : spreads) combinations = std::min(1e100, combinations * spread);
  return std::max(1.0, combinations / std::max(smaller_table_rows, std::ranges::max(spreads)));
}

MatchEstimate EstimateMatch(const Exprs& conditions, const ColumnEstimates& columns, const ColumnSet& right,
                            double right_rows) {
  double keys_match = 1;
  double others_pass = 1;
  double right_values = 1;
  double table_rows[2] = {1, 1};
  std::vector<double> spreads;
  for (const ExprPtr& condition : conditions) {
    const std::optional<JoinKey> key = AsJoinKey(condition, right);
    if (!key) {
      others_pass *= ShareOf(*condition, columns);
      continue;
    }
    const ColumnEstimate sides[] = {EstimateExpr(*key->left, columns, right_rows),
                                    EstimateExpr(*key->right, columns, right_rows)};
    keys_match /= spreads.emplace_back(std::ranges::max(KeySpreads(sides)));
    right_values = std::min(right_rows, right_values * sides[1].distinct);
    for (const int side : {0, 1}) table_rows[side] = std::max(table_rows[side], sides[side].table_rows);
    // The right side may be a join, whose keys come from smaller tables than the one that pairs them.
    table_rows[1] = std::max(table_rows[1], right_rows * spreads.back() / sides[1].distinct);
  }
  keys_match *= CompositeKeyBoost(spreads, std::ranges::min(table_rows));
  const double candidates = right_rows / std::max(1.0, right_values);
  return {keys_match * others_pass,
          std::min(1.0, keys_match * right_values) * (1 - std::pow(1 - others_pass, candidates))};
}

double RowsPerLeftRow(JoinKind kind, const MatchEstimate& match, double right_rows) {
  constexpr double kFewestUnmatched = 0.1;
  switch (kind) {
    case JoinKind::kInner:
      return match.pairs * right_rows;
    case JoinKind::kSemi:
      return match.left_matched;
    case JoinKind::kAnti:
      return std::max(kFewestUnmatched, 1 - match.left_matched);
    case JoinKind::kMark:
    case JoinKind::kSingle:
      return 1;
    default:
      return std::max(1.0, match.pairs * right_rows);
  }
}

double EstimateGroups(std::span<const ColumnEstimate> keys, double rows) {
  // Columns of one table, known here by its size, have no more combinations than it has rows.
  std::vector<std::pair<double, double>> tables;
  double largest = 1;
  for (const ColumnEstimate& key : keys) {
    auto table = std::ranges::find(tables, key.table_rows, &std::pair<double, double>::first);
    if (table == tables.end()) table = tables.emplace(table, key.table_rows, 1);
    table->second = std::min(table->second * key.distinct, std::max(key.table_rows, key.distinct));
    largest = std::max(largest, key.distinct);
  }
  double combinations = 1;
  for (const auto& [table_rows, values] : tables) combinations = std::min(1e100, combinations * values);
  return std::max({1.0, std::min(largest, rows), combinations * -std::expm1(-rows / combinations)});
}

double GroupingCost(std::span<const ColumnEstimate> keys, size_t aggregates) {
  constexpr double kLargestDictionary = 4096;
  constexpr double kLargestArray = 1 << 23;
  double slots = 1;
  double hashing = 8;
  for (const ColumnEstimate& key : keys) {
    const bool coded = key.domain <= kLargestDictionary;
    slots *= coded ? key.domain : IsDense(key) ? key.max - key.min + 1 : INFINITY;
    hashing += coded || key.has_range() || key.bytes <= 8 ? 2 : 40;
  }
  return (slots <= kLargestArray ? 2 : hashing) + static_cast<double>(aggregates);
}

bool IsDense(const ColumnEstimate& column) { return column.has_range() && column.max - column.min < (1 << 26); }

}  // namespace hearth::optimizer
