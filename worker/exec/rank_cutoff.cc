#include "worker/exec/rank_cutoff.h"

#include <algorithm>

#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/simd/widest.h"
#include "worker/exec/keys/group_table.h"

namespace hearth {
namespace {

// The lowest scores that one lane has seen in each window partition. A row with a higher one ranks after all of those.
class Leaders {
 public:
  // With `distinct`, equal scores take one place.
  Leaders(size_t keys, size_t places, bool distinct) : table_(keys), places_(places), distinct_(distinct) {}

  size_t partitions() const { return scores_.size() / places_; }

  // The rows that may still be among the first.
  Selection Offer(std::span<const ColumnPtr> keys, std::span<const int64_t> scores) {
    const size_t rows = scores.size();
    Array<RowIndex> new_rows;
    const Array<RowIndex> groups = keys.empty() ? Array<RowIndex>(rows, 0) : table_.Insert(keys, new_rows);
    scores_.Resize(std::max<size_t>(table_.size(), 1) * places_, INT64_MAX);
    const Buffer mask = Buffer::Allocate(rows);
    FillWith(mask.data(), rows, [scores, group = groups.data(), last = scores_.data(), places = places_](size_t row) {
      return scores[row] <= last[group[row] * places];
    });
    const Selection contenders = Selection::FromMask(mask, rows);
    for (const RowIndex row : contenders.rows()) Enter({&scores_[groups[row] * places_], places_}, scores[row]);
    return contenders;
  }

 private:
  void Enter(std::span<int64_t> places, int64_t score) const {
    if (score >= places[0] || (distinct_ && std::ranges::contains(places, score))) return;
    size_t at = 0;
    for (; at + 1 < places.size() && places[at + 1] > score; ++at) places[at] = places[at + 1];
    places[at] = score;
  }

  GroupTable table_;
  const size_t places_;
  const bool distinct_;
  Array<int64_t> scores_;  // So many places for each partition, the last place first.
};

// Lower for a row that comes earlier. Rows that tie have the same.
Array<int64_t> ScoresOf(const SortKey& key, const ColumnPtr& values) {
  const int64_t flip = -int64_t{key.descending};
  const Buffer ordered = OrderedIntegersOr(values, (key.nulls_first ? INT64_MIN : INT64_MAX) ^ flip);
  Array<int64_t> scores(values->size);
  FillWith(scores.data(), scores.size(), [flip, in = ordered.data<int64_t>()](size_t row) { return in[row] ^ flip; });
  return scores;
}

class RankCutoff : public Operator {
 public:
  RankCutoff(const Window& window, size_t places, bool distinct, size_t lane_bytes)
      : keys_(window.partition_by.size()),
        order_(window.order_by[0]),
        places_(places),
        distinct_(distinct),
        lane_bytes_(lane_bytes) {}

  StatusOr<bool> Process(Batch batch, int lane, RowPosition, const BatchConsumer& emit) override {
    Lane& own = **lanes_.Get(lane, [this]() -> StatusOr<std::unique_ptr<Lane>> {
      return std::make_unique<Lane>(std::make_unique<Leaders>(keys_, places_, distinct_));
    });
    if (!own.leaders || batch.rows == 0 || !HasOrderedIntegers(*batch.columns[keys_])) return emit(std::move(batch));
    const Batch keys{Columns(batch.columns.begin(), batch.columns.begin() + keys_), batch.rows};
    const size_t known = own.leaders->partitions();
    const Selection kept = own.leaders->Offer(keys.columns, ScoresOf(order_, batch.columns[keys_]));
    constexpr size_t kTableBytes = 32;
    own.bytes += (own.leaders->partitions() - known) * (FlatBytes(keys) / keys.rows + kTableBytes + 8 * places_);
    own.rows += batch.rows;
    own.kept += kept.count();
    if (own.bytes > lane_bytes_ || !own.Pays()) own.leaders.reset();
    return kept.count() == 0 ? true : emit(kept.Apply(batch));
  }

 private:
  struct Lane {
    std::unique_ptr<Leaders> leaders;  // Null once the lane has given up.
    size_t rows = 0;
    size_t kept = 0;
    size_t bytes = 0;

    // Not if partitions have few rows each, or if the best rows come last.
    bool Pays() const {
      constexpr size_t kTrialRows = 1 << 18;
      return rows < kTrialRows || (leaders->partitions() < 0.7 * rows && (rows < 4 * kTrialRows || kept < 0.7 * rows));
    }
  };

  const size_t keys_;
  const SortKey order_;
  const size_t places_;
  const bool distinct_;
  const size_t lane_bytes_;
  PerLane<Lane> lanes_;
};

}  // namespace

void AppendRankCutoff(const Execution& execution, const Window& window, const Demand& demand, Pipeline& pipeline) {
  constexpr int64_t kMostPlaces = 1000;
  int64_t places = INT64_MAX;
  bool distinct = false;
  for (const WindowCall& call : window.calls) {
    if (!demand.columns.contains(call.attribute.id)) continue;
    // Only these depend on nothing but the rows before.
    const std::string& name = call.call->name;
    if (name != "row_number" && name != "rank" && name != "dense_rank") return;
    const auto ceiling = demand.ceilings.find(call.attribute.id);
    if (ceiling == demand.ceilings.end() || ceiling->second >= places) continue;
    places = ceiling->second;
    distinct = name == "dense_rank";
  }
  if (places < 1 || places > kMostPlaces || window.order_by.empty()) return;
  const size_t lane_bytes = execution.operator_budget() / 8 / execution.task().pool.threads();
  // One batch may bring a new partition with each row.
  if (!window.partition_by.empty() && kBatchRows * places * sizeof(int64_t) > lane_bytes) return;
  pipeline.Append(std::make_shared<RankCutoff>(window, places, distinct, lane_bytes), pipeline.output);
}

}  // namespace hearth
