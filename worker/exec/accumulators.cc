#include "worker/exec/accumulators.h"

#include <algorithm>

#include "common/column/builder.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/functions/lists.h"
#include "common/functions/text/ascii.h"
#include "common/simd/kernels.h"
#include "worker/exec/order.h"

namespace hearth {
namespace {

// How MIN and MAX read, order and yield the values of one storage.
struct IntegerValues {
  using State = int64_t;
  static void Append(int64_t value, ColumnBuilder& out) { out.AppendInteger(value); }
};
struct RealValues {
  using State = double;
  static double Read(const Column& column, size_t row) { return column.data.data<double>()[row]; }
  static bool Less(double a, double b) { return CompareReals(a, b) < 0; }
  static void Append(double value, ColumnBuilder& out) { out.AppendReal(value); }
};
struct TextValues {
  using State = std::string;
  static std::string_view Read(const Column& column, size_t row) { return column.TextAt(row); }
  // The first words mostly decide, and sooner than a call of memcmp.
  static bool Less(std::string_view a, std::string_view b) {
    for (size_t at = 0; at <= 8 && at + 8 <= std::min(a.size(), b.size()); at += 8) {
      const uint64_t x = LoadWord(a.data() + at), y = LoadWord(b.data() + at);
      if (x != y) return std::byteswap(x) < std::byteswap(y);
    }
    return !a.empty() && !b.empty() && a[0] != b[0] ? static_cast<uint8_t>(a[0]) < static_cast<uint8_t>(b[0]) : a < b;
  }
  static void Append(std::string_view value, ColumnBuilder& out) { out.AppendText(value); }
};
struct AnyValues {
  using State = Value;
  static Value Read(const Column& column, size_t row) { return column.ValueAt(row); }
  static bool Less(const Value& a, const Value& b) { return a < b; }
  static void Append(const Value& value, ColumnBuilder& out) { out.Append(value); }
};

template <typename Values, bool kMax>
class Extreme : public Accumulator {
 public:
  explicit Extreme(Type type) : type_(std::move(type)) {}

  void Resize(size_t groups) override {
    best_.resize(groups, kIsInteger ? Worst() : State{});
    seen_.Resize(groups, false);
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    if (groups.empty()) return OkStatus();
    const ColumnPtr column = args[0]->is_dictionary() ? args[0] : Flatten(args[0]);
    const uint8_t* nulls = column->nulls.data();
    if constexpr (kIsInteger) {
      UpdateIntegers(column, groups);
    } else if (const ColumnPtr scores = ScoresOf(column)) {
      // Only a row that scores better than its group has so far is looked at.
      const int64_t* in = scores->data.data<int64_t>();
      scores_.Resize(best_.size(), kWorst);
      int64_t* top = scores_.data();
      for (size_t i = 0; i < groups.size(); ++i) {
        const int64_t score = UnlessNull(in, nulls, i);
        if (kMax ? score < top[groups[i]] : score > top[groups[i]]) continue;
        if (score == top[groups[i]] && (!kScoresMayTie || (nulls && nulls[i]))) continue;
        top[groups[i]] = score;
        Offer(groups[i], Values::Read(*column, i));
      }
    } else {
      for (size_t i = 0; i < groups.size(); ++i) {
        if (!nulls || !nulls[i]) Offer(groups[i], Values::Read(*column, i));
      }
    }
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    const auto& source = static_cast<Extreme&>(other);
    for (size_t i = 0; i < from.size(); ++i) {
      if (source.seen_[from[i]]) Offer(to[i], source.best_[from[i]]);
    }
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    ColumnBuilder out(type_);
    for (size_t i = begin; i < begin + count; ++i) seen_[i] ? Values::Append(best_[i], out) : out.AppendNull();
    return out.Finish();
  }

 private:
  using State = Values::State;
  static constexpr bool kIsInteger = std::is_same_v<State, int64_t>;
  static constexpr bool kScoresMayTie = std::is_same_v<State, Value>;  // For values that differ.
  static constexpr int64_t kWorst = kMax ? INT64_MIN : INT64_MAX;
  static State Worst() {
    if constexpr (kIsInteger) return kWorst;
    return {};
  }

  // kWorst for NULL, without a branch on the row.
  static int64_t UnlessNull(const int64_t* values, const uint8_t* nulls, size_t row) {
    return nulls ? values[row] ^ ((values[row] ^ kWorst) & -int64_t{nulls[row]}) : values[row];
  }

  void UpdateIntegers(ColumnPtr column, Rows groups) {
    if (best_.size() == 1) {
      if (column->nulls) column = Selection::FromMask(column->nulls, column->size).Complement().Apply(column);
      if (column->size == 0) return;
      const Range range = Simd().min_max(column->data.data(), column->width, column->size);
      return Offer(0, static_cast<int64_t>(kMax ? range.max : range.min));
    }
    column = WithWidth(column, sizeof(int64_t));
    const uint8_t* nulls = column->nulls.data();
    const int64_t* in = column->data.data<int64_t>();
    int64_t* best = best_.data();
    bool* seen = seen_.data();
    for (size_t i = 0; i < groups.size(); ++i) {
      const int64_t value = UnlessNull(in, nulls, i);
      best[groups[i]] = kMax ? std::max(best[groups[i]], value) : std::min(best[groups[i]], value);
      seen[groups[i]] |= !nulls || !nulls[i];
    }
  }

  // Integers in the order of the values, where those come cheaply and few rows set a record.
  ColumnPtr ScoresOf(const ColumnPtr& column) {
    if (kScoresMayTie) {
      const bool has_fields = column->storage == Storage::kStruct && !column->flat().children.empty();
      const ColumnPtr leading = has_fields ? FieldOf(column, 0) : column;
      const bool scores = HasOrderedIntegers(*leading) && !(has_fields && leading->may_have_nulls());
      return scores ? OrderedIntegers(leading) : nullptr;
    }
    constexpr size_t kRowsForEach = 8;
    rows_seen_ += column->size;
    if (rows_seen_ < kRowsForEach * best_.size()) return nullptr;
    if (column->storage == Storage::kReal) return OrderedIntegers(column);
    if (!column->is_dictionary()) return nullptr;
    if (dictionary_ != column->base) {
      dictionary_ = column->base;
      ranks_ = nullptr;
      rows_seen_ = column->size;
    }
    if (!ranks_ && rows_seen_ >= kRowsForEach * std::max(dictionary_->size, best_.size())) {
      const SortKey ascending;
      const Array<RowIndex> order = SortedRows({&ascending, 1}, {&dictionary_, 1}, dictionary_->size);
      Array<int64_t> ranks(order.size());
      for (size_t i = 0; i < order.size(); ++i) ranks[order[i]] = static_cast<int64_t>(i);
      ranks_ = MakeIntegers(order.size(), sizeof(int64_t), {0, Int128(order.size())}, ranks.Release());
      scores_.Clear();
    }
    return ranks_ ? WithWidth(MakeDictionary(ranks_, column->codes), sizeof(int64_t)) : nullptr;
  }

  template <typename T>
  [[gnu::always_inline]] void Offer(RowIndex group, const T& value) {
    State& best = best_[group];
    if constexpr (kIsInteger) {
      best = kMax ? std::max(best, value) : std::min(best, value);
    } else if (!seen_[group] || (kMax ? Values::Less(best, value) : Values::Less(value, best))) {
      best = value;
    }
    seen_[group] = true;
  }

  Type type_;
  std::vector<State> best_;
  Array<bool> seen_;
  Array<int64_t> scores_;  // The best that each group has been offered. Its value may be better still.
  size_t rows_seen_ = 0;
  ColumnPtr dictionary_;
  ColumnPtr ranks_;  // Of its entries.
};

template <bool kMax>
std::unique_ptr<Accumulator> MakeExtreme(const Type& type) {
  if (type.storage() == Storage::kInteger && type.range().FitsIn<int64_t>())
    return std::make_unique<Extreme<IntegerValues, kMax>>(type);
  if (type.storage() == Storage::kReal) return std::make_unique<Extreme<RealValues, kMax>>(type);
  if (type.storage() == Storage::kText) return std::make_unique<Extreme<TextValues, kMax>>(type);
  return std::make_unique<Extreme<AnyValues, kMax>>(type);
}

class First : public Accumulator {
 public:
  explicit First(const Expr& call) : type_(call.type), ignore_nulls_(call.ignore_nulls) {}

  void Resize(size_t groups) override { places_.Resize(groups, {}); }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    Array<RowIndex> rows;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (places_[groups[i]].chunk != kNone || (ignore_nulls_ && args[0]->IsNull(i))) continue;
      places_[groups[i]] = {static_cast<RowIndex>(chunks_.size()), static_cast<RowIndex>(rows.size())};
      rows.Push(i);
    }
    if (!rows.empty()) chunks_.push_back(Compact(Take(args[0], rows)));
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    const auto& source = static_cast<First&>(other);
    for (size_t i = 0; i < from.size(); ++i) {
      const Place place = source.places_[from[i]];
      if (places_[to[i]].chunk != kNone || place.chunk == kNone) continue;
      places_[to[i]] = {static_cast<RowIndex>(chunks_.size()), place.row};
      chunks_.push_back(source.chunks_[place.chunk]);
    }
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    ColumnBuilder out(type_);
    for (const Place place : std::span(places_).subspan(begin, count)) {
      place.chunk == kNone ? out.AppendNull() : out.AppendFrom(*chunks_[place.chunk], place.row);
    }
    return out.Finish();
  }

 private:
  static constexpr RowIndex kNone = ~RowIndex{0};
  struct Place {
    RowIndex chunk = kNone;
    RowIndex row = 0;
  };

  Type type_;
  bool ignore_nulls_;
  Columns chunks_;
  Array<Place> places_;
};

}  // namespace

StatusOr<std::unique_ptr<Accumulator>> MakeAccumulator(const Expr& call, const EvalContext& context) {
  if (call.name == "count") return MakeCount();
  if (call.name == "sum") return MakeSum(call);
  if (call.name == "min") return MakeExtreme<false>(call.type);
  if (call.name == "max") return MakeExtreme<true>(call.type);
  if (call.name == "first") return std::make_unique<First>(call);
  const Function* function = context.functions->Find(call.name);
  if (!function || !function->make_accumulator) return SqlError(kInternalError, "`{}` has no accumulator.", call.name);
  return function->make_accumulator(call, context);
}

}  // namespace hearth
