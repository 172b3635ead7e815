#include "worker/exec/accumulators.h"

#include "common/column/builder.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

// FIRST or LAST of doubles, or of integers that fit 64 bits.
class NumberAtEnd : public Accumulator {
 public:
  explicit NumberAtEnd(const Expr& call)
      : is_real_(call.type.IsReal()), is_last_(call.name == "last"), ignore_nulls_(call.ignore_nulls) {}

  void Resize(size_t groups) override { kept_.Resize(groups, {}); }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    const ColumnPtr column = is_real_ ? Flatten(args[0]) : WithWidth(args[0], sizeof(int64_t));
    const uint8_t *values = column->data.data(), *nulls = column->nulls.data();
    Kept* kept = kept_.data();
    for (size_t i = 0; i < groups.size(); ++i) {
      Kept offered{.state = nulls && nulls[i] ? (ignore_nulls_ ? kNoRow : kNull) : kValue};
      std::memcpy(&offered.bits, values + i * sizeof(int64_t), sizeof(int64_t));
      Offer(offered, kept[groups[i]]);
    }
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    for (size_t i = 0; i < from.size(); ++i) Offer(static_cast<NumberAtEnd&>(other).kept_[from[i]], kept_[to[i]]);
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    Array<int64_t> values(count);
    Buffer nulls = Buffer::Allocate(count);
    for (size_t i = 0; i < count; ++i) {
      values[i] = kept_[begin + i].bits;
      nulls.data()[i] = kept_[begin + i].state != kValue;
    }
    if (std::memchr(nulls.data(), 1, count) == nullptr) nulls = {};
    return is_real_ ? MakeReals(count, values.Release(), std::move(nulls))
                    : MakeNarrowIntegers(count, sizeof(int64_t), values.Release(), std::move(nulls));
  }

 private:
  enum State : uint8_t { kNoRow, kNull, kValue };
  struct [[gnu::packed]] Kept {
    int64_t bits = 0;
    State state = kNoRow;
  };

  void Offer(const Kept& later, Kept& kept) const {
    if (is_last_ ? later.state != kNoRow : kept.state == kNoRow) kept = later;
  }

  const bool is_real_;
  const bool is_last_;
  const bool ignore_nulls_;
  Array<Kept> kept_;
};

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
  if (call.name == "min") return MakeMin(call.type);
  if (call.name == "max") return MakeMax(call.type);
  if ((call.name == "first" || call.name == "last") && (call.type.IsReal() || FitsOneWord(call.type)))
    return std::make_unique<NumberAtEnd>(call);
  if (call.name == "first") return std::make_unique<First>(call);
  const Function* function = context.functions->Find(call.name);
  if (!function || !function->make_accumulator) return SqlError(kInternalError, "`{}` has no accumulator.", call.name);
  return function->make_accumulator(call, context);
}

}  // namespace hearth
