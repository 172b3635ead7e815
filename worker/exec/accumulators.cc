#include "worker/exec/accumulators.h"

#include <algorithm>

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

// How MIN and MAX read, order and yield the values of one storage.
struct IntegerValues {
  using State = int64_t;
  static int64_t Read(const Column& column, size_t row) { return column.data.data<int64_t>()[row]; }
  static bool Less(int64_t a, int64_t b) { return a < b; }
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
  static bool Less(std::string_view a, std::string_view b) { return a < b; }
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
    ColumnPtr column = args[0]->is_dictionary() ? args[0] : Flatten(args[0]);
    if constexpr (kIsInteger) {
      if (best_.size() == 1 && !column->nulls && !groups.empty()) {
        const Range range = Simd().min_max(column->data.data(), column->width, groups.size());
        Offer(0, static_cast<int64_t>(kMax ? range.max : range.min));
        return OkStatus();
      }
      column = WithWidth(column, sizeof(int64_t));
    }
    const uint8_t* nulls = column->nulls.data();
    for (size_t i = 0; i < groups.size(); ++i) {
      if (!nulls || !nulls[i]) Offer(groups[i], Values::Read(*column, i));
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
  static State Worst() {
    if constexpr (kIsInteger) return kMax ? INT64_MIN : INT64_MAX;
    return {};
  }

  template <typename T>
  void Offer(RowIndex group, const T& value) {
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
