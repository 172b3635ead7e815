#include "master/stages/placement.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"

namespace hearth {
namespace {

// A hash depends on values alone, so a cast between integers leaves it as it was.
std::optional<ColumnId> HashedColumn(const Expr& expr) {
  if (expr.is_column()) return expr.column;
  const bool widens = expr.IsCall("cast") && expr.type.IsIntegral() && expr.args[0]->type.IsIntegral() &&
                      expr.args[0]->type.id() <= expr.type.id();
  return widens ? HashedColumn(*expr.args[0]) : std::nullopt;
}

int64_t Sum(std::span<const int64_t> values) { return std::reduce(values.begin(), values.end(), int64_t{0}); }

int64_t HeaviestLoad(std::span<const int64_t> weights, const WorkerIds& owners) {
  std::map<WorkerId, int64_t> loads;
  int64_t heaviest = 0;
  for (size_t i = 0; i < weights.size(); ++i) heaviest = std::max(heaviest, loads[owners[i]] += weights[i]);
  return heaviest;
}

}  // namespace

std::optional<std::vector<size_t>> HashLayout::Match(const Exprs& exprs) const {
  absl::flat_hash_map<ColumnId, size_t> computed;
  for (size_t i = 0; i < exprs.size(); ++i) {
    if (const std::optional<ColumnId> column = HashedColumn(*exprs[i])) computed.try_emplace(*column, i);
  }
  std::vector<size_t> positions;
  for (const std::vector<ColumnId>& key : keys) {
    size_t first = exprs.size();
    for (const ColumnId column : key) {
      if (const auto found = computed.find(column); found != computed.end()) first = std::min(first, found->second);
    }
    if (first == exprs.size()) return std::nullopt;
    positions.push_back(first);
  }
  return positions;
}

void HashLayout::AddAlias(const Expr& expr, ColumnId column) {
  const std::optional<ColumnId> source = HashedColumn(expr);
  if (!source || *source == column) return;
  for (std::vector<ColumnId>& key : keys) {
    if (std::ranges::contains(key, *source) && !std::ranges::contains(key, column)) key.push_back(column);
  }
}

std::vector<std::vector<int>> HashLayout::FieldsIn(const Attributes& columns) const {
  std::vector<std::vector<int>> fields(keys.size());
  for (size_t key = 0; key < keys.size(); ++key) {
    for (int field = 0; field < columns.size(); ++field) {
      if (std::ranges::contains(keys[key], columns[field].id)) fields[key].push_back(field);
    }
  }
  return fields;
}

HashLayout LayoutOfFields(const std::vector<std::vector<int>>& key_fields, const std::vector<int>& fields,
                          const Attributes& output, WorkerIds owners) {
  HashLayout layout{.owners = std::move(owners)};
  for (const std::vector<int>& holders : key_fields) {
    std::vector<ColumnId>& key = layout.keys.emplace_back();
    for (size_t i = 0; i < fields.size(); ++i) {
      if (std::ranges::contains(holders, fields[i])) key.push_back(output[i].id);
    }
  }
  return layout;
}

std::optional<HashLayout> LayoutOn(const Exprs& keys, WorkerIds owners) {
  HashLayout layout{.owners = std::move(owners)};
  for (const ExprPtr& key : keys) {
    const std::optional<ColumnId> column = HashedColumn(*key);
    if (!column) return std::nullopt;
    layout.keys.push_back({*column});
  }
  return layout;
}

std::vector<BucketRange> BucketPlan::RangesOf(WorkerId worker, bool split_skewed) const {
  const int32_t position = std::ranges::find(workers, worker) - workers.begin();
  std::vector<BucketRange> ranges;
  for (int32_t bucket = 0; bucket < owners.size(); ++bucket) {
    const bool is_skewed = std::ranges::binary_search(skewed, bucket);
    if (!is_skewed && owners[bucket] != worker) continue;
    if (is_skewed && split_skewed) {
      ranges.push_back({bucket, bucket + 1, position, position, static_cast<int32_t>(workers.size())});
    } else if (!exact && !ranges.empty() && ranges.back().end == bucket && ranges.back().pieces == 1) {
      ++ranges.back().end;
    } else {
      ranges.push_back({bucket, bucket + 1, exact ? bucket : position});
    }
  }
  return ranges;
}

BucketPlan PlanWithOwners(WorkerIds owners, bool exact) {
  WorkerIds workers = SortedDistinct(owners);
  return {.owners = std::move(owners), .workers = std::move(workers), .exact = exact};
}

WorkerIds DealBuckets(int32_t buckets, const WorkerIds& workers) {
  WorkerIds owners(buckets);
  for (int32_t bucket = 0; bucket < buckets; ++bucket) owners[bucket] = workers[bucket % workers.size()];
  return owners;
}

WorkerIds SpreadInOrder(std::span<const int64_t> weights, const WorkerIds& workers) {
  const double total = std::max<int64_t>(Sum(weights), 1);
  const size_t count = std::min(workers.size(), weights.size());
  WorkerIds owners;
  double before = 0;
  for (const int64_t weight : weights) {
    const auto position = static_cast<size_t>((before + weight / 2.0) / total * count);
    owners.push_back(workers[std::min(position, count - 1)]);
    before += weight;
  }
  return owners;
}

WorkerIds SpreadEvenly(int32_t buckets, const WorkerIds& workers) {
  return SpreadInOrder(std::vector<int64_t>(buckets, 1), workers);
}

BucketPlan BalanceBuckets(std::vector<int64_t> bytes, std::span<const int64_t> splittable_bytes, WorkerIds workers) {
  const int64_t total = Sum(bytes);
  workers.resize(std::clamp<int64_t>(total / kMinTaskBytes, 1, workers.size()));
  std::ranges::sort(workers);

  std::vector<int32_t> skewed;
  const int64_t half_a_share = total / (2 * std::ssize(workers));
  const int64_t too_large = std::max({half_a_share, 5 * total / std::ssize(bytes), kMinTaskBytes});
  for (int32_t bucket = 0; workers.size() > 1 && bucket < splittable_bytes.size(); ++bucket) {
    if (splittable_bytes[bucket] <= too_large) continue;
    skewed.push_back(bucket);
    bytes[bucket] = 0;
  }

  // The even split is preferred, as two shuffles that both get it can be joined without a third.
  WorkerIds even = SpreadEvenly(bytes.size(), workers);
  WorkerIds weighed = SpreadInOrder(bytes, workers);
  const bool even_will_do = HeaviestLoad(bytes, even) <= 1.2 * HeaviestLoad(bytes, weighed);
  BucketPlan plan = PlanWithOwners(even_will_do ? std::move(even) : std::move(weighed), /*exact=*/false);
  if (!skewed.empty()) plan.workers = std::move(workers);
  plan.skewed = std::move(skewed);
  return plan;
}

std::map<WorkerId, ValueRange> SplitByValue(const std::map<WorkerId, ValueRange>& held) {
  std::vector<std::pair<WorkerId, ValueRange>> ordered(held.begin(), held.end());
  std::ranges::sort(ordered, {}, [](const auto& entry) { return entry.second.min; });
  std::map<WorkerId, ValueRange> shares;
  for (size_t i = 0; i < ordered.size(); ++i) {
    const auto& [worker, range] = ordered[i];
    ValueRange& share = shares[worker] = {.column = range.column};
    if (i > 0) share.min = range.min;
    if (i + 1 == ordered.size()) break;
    const int64_t next = ordered[i + 1].second.min;
    if (10 * (Int128{range.max} - next) >= Int128{range.max} - range.min || next == range.min) return {};
    share.max = next - 1;
  }
  return shares;
}

WorkerIds SortedDistinct(WorkerIds workers) {
  std::ranges::sort(workers);
  workers.erase(std::ranges::unique(workers).begin(), workers.end());
  return workers;
}

}  // namespace hearth
