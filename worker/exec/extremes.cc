// The accumulators of MIN and MAX.

#include <algorithm>

#include "common/column/builder.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/functions/lists.h"
#include "common/functions/text/ascii.h"
#include "common/simd/widest.h"
#include "worker/exec/accumulators.h"
#include "worker/exec/order.h"

namespace hearth {
namespace {

template <bool kMax>
constexpr int64_t kWorstInteger = kMax ? INT64_MIN : INT64_MAX;

// A group has had a value if its best is not the worst there is, so most rows touch one word and no flag.
template <bool kMax>
class IntegerExtreme : public Accumulator {
 public:
  void Resize(size_t groups) override {
    best_.Resize(groups, kWorst);
    met_worst_.Resize(groups, false);
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    ColumnPtr column = Flatten(args[0]);
    if (column->range.Contains({kWorst, kWorst})) {
      column = WithWidth(column, sizeof(int64_t));
      for (size_t i = 0; i < groups.size(); ++i) {
        if (column->data.data<int64_t>()[i] == kWorst && !column->IsNull(i)) met_worst_[groups[i]] = true;
      }
    }
    int64_t* best = best_.data();
    if (best_.size() == 1) {
      if (column->nulls) column = Selection::FromMask(column->nulls, column->size).Complement().Apply(column);
      if (column->size == 0) return OkStatus();
      const Range range = Simd().min_max(column->data.data(), column->width, column->size);
      best[0] = Better(best[0], static_cast<int64_t>(kMax ? range.max : range.min));
      return OkStatus();
    }
    const Buffer values = OrderedIntegersOr(column, kWorst);
    const int64_t* in = values.data<int64_t>();
#pragma GCC unroll 4
    for (const RowIndex group : groups) best[group] = Better(best[group], *in++);
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    const auto& source = static_cast<IntegerExtreme&>(other);
    for (size_t i = 0; i < from.size(); ++i) {
      best_[to[i]] = Better(best_[to[i]], source.best_[from[i]]);
      if (source.met_worst_[from[i]]) met_worst_[to[i]] = true;
    }
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    Buffer nulls = Buffer::Allocate(count);
    for (size_t i = 0; i < count; ++i) nulls.data()[i] = best_[begin + i] == kWorst && !met_worst_[begin + i];
    if (std::memchr(nulls.data(), 1, count) == nullptr) nulls = {};
    return MakeNarrowIntegers(count, sizeof(int64_t), Buffer::CopyOf(best_.data() + begin, count * sizeof(int64_t)),
                              std::move(nulls));
  }

 private:
  static constexpr int64_t kWorst = kWorstInteger<kMax>;
  static int64_t Better(int64_t a, int64_t b) { return kMax ? std::max(a, b) : std::min(a, b); }

  Array<int64_t> best_;
  Array<bool> met_worst_;
};

// The first eight bytes of each row, as integers in the same order.
ColumnPtr PrefixesOf(const Column& text) {
  Array<int64_t> prefixes(text.size);
  for (size_t row = 0; row < text.size; ++row) {
    const std::string_view value = text.TextAt(row);
    const auto wanted = static_cast<uint64_t>((UInt128{1} << 8 * std::min<size_t>(value.size(), 8)) - 1);
    prefixes[row] = static_cast<int64_t>(std::byteswap(LoadWord(value.data()) & wanted)) ^ INT64_MIN;
  }
  return MakeIntegers(text.size, sizeof(int64_t), {INT64_MIN, INT64_MAX}, prefixes.Release());
}

// How the other values are read, ordered and yielded.
struct RealValues {
  using State = double;
  static double Read(const Column& column, size_t row) { return column.data.data<double>()[row]; }
  static bool Less(double a, double b) { return CompareReals(a, b) < 0; }
  static void Append(double value, ColumnBuilder& out) { out.AppendReal(value); }
};
struct WideValues {
  using State = Int128;
  static Int128 Read(const Column& column, size_t row) { return column.IntegerAt(row); }
  static bool Less(Int128 a, Int128 b) { return a < b; }
  static void Append(Int128 value, ColumnBuilder& out) { out.AppendInteger(value); }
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
    best_.resize(groups);
    seen_.Resize(groups, false);
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    if (groups.empty()) return OkStatus();
    const ColumnPtr column = args[0]->is_dictionary() ? args[0] : Flatten(args[0]);
    const uint8_t* nulls = column->nulls.data();
    if (const ColumnPtr scored = ScoresOf(column)) {
      const Buffer scores = OrderedIntegersOr(AddNulls(scored, column->nulls), kWorst);
      const int64_t* in = scores.data<int64_t>();
      scores_.Resize(best_.size(), kWorst);
      int64_t* top = scores_.data();
      // Only a row that scores as well as its group has so far is looked at.
      const bool may_tie = column->storage != Storage::kReal && !ranks_;
      const Buffer mask = Buffer::Allocate(groups.size());
      FillWith(mask.data(), groups.size(), [in, top, groups, may_tie](size_t i) {
        const int64_t so_far = top[groups[i]];
        return (kMax ? in[i] > so_far : in[i] < so_far) | (may_tie & (in[i] == so_far));
      });
      const Selection contenders = Selection::FromMask(mask, groups.size());
      for (const RowIndex i : contenders.rows()) {
        if ((kMax ? in[i] < top[groups[i]] : in[i] > top[groups[i]]) || (nulls && nulls[i])) continue;
        top[groups[i]] = in[i];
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
  static constexpr int64_t kWorst = kWorstInteger<kMax>;

  // Integers in the order of the values, where those come cheaply and few rows set a record.
  ColumnPtr ScoresOf(const ColumnPtr& column) {
    if (std::is_same_v<State, Int128>) return HasOrderedIntegers(*column) ? column : nullptr;
    if (std::is_same_v<State, Value>) {
      const bool has_fields = column->storage == Storage::kStruct && !column->flat().children.empty();
      const ColumnPtr leading = has_fields ? FieldOf(column, 0) : column;
      const bool scores = HasOrderedIntegers(*leading) && !(has_fields && leading->may_have_nulls());
      return scores ? OrderedIntegers(leading) : nullptr;
    }
    constexpr size_t kRowsForEach = 8;
    rows_seen_ += column->size;
    if (rows_seen_ < kRowsForEach * best_.size()) return nullptr;
    if (column->storage == Storage::kReal) return OrderedIntegers(column);
    if (dictionary_ != column->base) {
      dictionary_ = column->base;
      if (ranks_) scores_.Clear();
      ranks_ = nullptr;
      dictionary_rows_ = 0;
    }
    dictionary_rows_ += column->size;
    if (!ranks_ && dictionary_ && dictionary_rows_ >= kRowsForEach * std::max(dictionary_->size, best_.size())) {
      const SortKey ascending;
      const Array<RowIndex> order = SortedRows({&ascending, 1}, {&dictionary_, 1}, dictionary_->size);
      Array<int64_t> ranks(order.size());
      for (size_t i = 0; i < order.size(); ++i) ranks[order[i]] = static_cast<int64_t>(i);
      ranks_ = MakeIntegers(order.size(), sizeof(int64_t), {0, Int128(order.size())}, ranks.Release());
      scores_.Clear();
    }
    return ranks_ ? WithWidth(MakeDictionary(ranks_, column->codes), sizeof(int64_t)) : PrefixesOf(*column);
  }

  template <typename T>
  [[gnu::always_inline]] void Offer(RowIndex group, const T& value) {
    State& best = best_[group];
    if (!seen_[group] || (kMax ? Values::Less(best, value) : Values::Less(value, best))) best = value;
    seen_[group] = true;
  }

  Type type_;
  std::vector<State> best_;
  Array<bool> seen_;
  Array<int64_t> scores_;  // The best that each group has been offered. Its value may be better still.
  size_t rows_seen_ = 0;
  ColumnPtr dictionary_;
  size_t dictionary_rows_ = 0;
  ColumnPtr ranks_;  // Of its entries.
};

template <bool kMax>
std::unique_ptr<Accumulator> MakeExtreme(const Type& type) {
  if (FitsOneWord(type)) return std::make_unique<IntegerExtreme<kMax>>();
  if (type.storage() == Storage::kInteger) return std::make_unique<Extreme<WideValues, kMax>>(type);
  if (type.storage() == Storage::kReal) return std::make_unique<Extreme<RealValues, kMax>>(type);
  if (type.storage() == Storage::kText) return std::make_unique<Extreme<TextValues, kMax>>(type);
  return std::make_unique<Extreme<AnyValues, kMax>>(type);
}

}  // namespace

std::unique_ptr<Accumulator> MakeMin(const Type& type) { return MakeExtreme<false>(type); }
std::unique_ptr<Accumulator> MakeMax(const Type& type) { return MakeExtreme<true>(type); }

}  // namespace hearth
