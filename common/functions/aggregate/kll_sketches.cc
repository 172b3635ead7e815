#include <algorithm>
#include <bit>
#include <cmath>

#include "common/functions/aggregate/sketches.h"
#include "common/functions/families.h"
#include "common/functions/random_generators.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadSize{"KLL_SKETCH_K_OUT_OF_RANGE", "22003", ErrorKind::kRuntime};
constexpr ErrorClass kBadSketch{"KLL_INVALID_INPUT_SKETCH_BUFFER", "22000", ErrorKind::kRuntime};
constexpr ErrorClass kBadRank{"KLL_SKETCH_INVALID_QUANTILE_RANGE", "22003", ErrorKind::kRuntime};

constexpr uint8_t kLeastSize = 8, kDefaultSize = 200, kMostLevels = 60, kFamily = 15;
enum Flag : uint8_t { kEmpty = 1, kSingle = 4 };

// Karnin, Lang and Liberty's sample: an item at level i stands for 2^i values. `Item` is int64_t, float or double.
template <typename Item>
class Kll {
 public:
  explicit Kll(int64_t size = kDefaultSize) : size_(size), least_size_(size), room_(size) {}
  static StatusOr<Kll> Read(std::string_view bytes);

  int64_t count() const { return static_cast<int64_t>(count_); }

  void Add(Item item) {
    Cover(item, item, 1);
    if (room_ <= 0) Shrink(1);
    levels_[0].push_back(item);
    --room_;
  }

  void Unite(const Kll& other) {
    if (other.count_ == 0) return;
    Cover(other.min_, other.max_, other.count_);
    if (other.levels_.size() > 1) least_size_ = std::min(least_size_, other.least_size_);
    levels_.resize(std::max(levels_.size(), other.levels_.size()));
    for (size_t i = 0; i < other.levels_.size(); ++i) levels_[i].append_range(other.levels_[i]);
    Shrink(0);
  }

  // The share of the values that are at most `item`.
  double Rank(Item item) const {
    uint64_t weight = 0;
    for (size_t i = 0; i < levels_.size(); ++i)
      weight += static_cast<uint64_t>(std::ranges::count_if(levels_[i], [&](Item kept) { return kept <= item; })) << i;
    return static_cast<double>(weight) / static_cast<double>(count_);
  }

  Item Quantile(double rank) const {
    if (rank == 0 || rank == 1) return rank == 0 ? min_ : max_;
    CountedVector<std::pair<Item, int>> items;
    for (size_t i = 0; i < levels_.size(); ++i) {
      for (const Item item : levels_[i]) items.emplace_back(item, i);
    }
    std::ranges::sort(items);
    double wanted = std::round(rank * static_cast<double>(count_) * 1e7) / 1e7;
    for (const auto& [item, level] : items) {
      if ((wanted -= std::ldexp(1, level)) <= 0) return item;
    }
    return max_;
  }

  CountedString Write() const {
    CountedString out;
    WriteBytes(out, count_ > 1 ? 5 : 2, count_ == 1 ? 2 : 1, kFamily, count_ == 0 ? kEmpty : count_ == 1 ? kSingle : 0);
    WriteNumbers(out, size_, uint16_t{kLeastSize});
    if (count_ == 1) WriteNumbers(out, min_);
    if (count_ <= 1) return out;
    WriteNumbers(out, count_, least_size_, static_cast<uint16_t>(levels_.size()));
    // The levels lie at the end of an array that has room for them all.
    auto start = static_cast<uint32_t>(Room());
    for (const auto& level : levels_) WriteNumbers(out, std::exchange(start, start + level.size()));
    WriteNumbers(out, min_, max_);
    for (CountedVector<Item> level : levels_) {
      std::ranges::sort(level);
      for (const Item item : level) WriteNumbers(out, item);
    }
    return out;
  }

 private:
  void Cover(Item min, Item max, uint64_t count) {
    min_ = count_ == 0 ? min : std::min(min_, min);
    max_ = count_ == 0 ? max : std::max(max_, max);
    count_ += count;
  }

  // Each level holds two thirds as many as the one above it.
  int64_t Capacity(size_t level) const {
    UInt128 twice = UInt128{2} * size_, divisor = 1;
    for (size_t above = level + 1; above < levels_.size(); ++above, divisor *= 3) twice *= 2;
    return std::max<int64_t>(static_cast<int64_t>(twice / divisor + 1) / 2, kLeastSize);
  }

  int64_t Room() const {
    int64_t room = 0;
    for (size_t i = 0; i < levels_.size(); ++i) room += Capacity(i) - std::ssize(levels_[i]);
    return room;
  }

  // Moves every other item of the lowest full level up, and drops the rest, until so many more would fit.
  void Shrink(int64_t wanted) {
    while ((room_ = Room()) < wanted) {
      size_t full = 0;
      while (std::ssize(levels_[full]) < Capacity(full)) ++full;
      if (full + 1 == levels_.size()) levels_.emplace_back();
      CountedVector<Item>& items = levels_[full];
      std::ranges::sort(items);
      const size_t odd = items.size() % 2;
      for (size_t i = odd + coin_.Bits(1); i < items.size(); i += 2) levels_[full + 1].push_back(items[i]);
      items.resize(odd);
    }
  }

  uint16_t size_;
  uint16_t least_size_;  // Of the sketches that went into it, which bounds its accuracy.
  int64_t room_;
  uint64_t count_ = 0;
  Item min_ = 0;
  Item max_ = 0;
  CountedVector<CountedVector<Item>> levels_ = CountedVector<CountedVector<Item>>(1);
  JavaRandom coin_{1};
};

template <typename Item>
StatusOr<Kll<Item>> Kll<Item>::Read(std::string_view bytes) {
  SketchReader in(bytes);
  const auto [words, version, family, flags] = in.Read<std::array<uint8_t, 4>>();
  Kll sketch(in.Read<std::array<uint16_t, 2>>()[0]);
  bool valid = family == kFamily && version <= 2 && sketch.size_ >= kLeastSize;
  const auto read_item = [&] {
    const auto item = in.Read<Item>();
    valid &= !std::isnan(item);
    return item;
  };
  if (valid && (flags & kSingle)) {
    sketch.Add(read_item());
  } else if (valid && !(flags & kEmpty)) {
    sketch.count_ = in.Read<uint64_t>();
    sketch.least_size_ = in.Read<uint16_t>();
    std::vector<uint32_t> starts(std::clamp<size_t>(in.Read<uint16_t>() & 0xFF, 1, kMostLevels));
    for (uint32_t& start : starts) start = in.Read<uint32_t>();
    sketch.levels_.resize(starts.size());
    starts.push_back(sketch.Room());
    sketch.min_ = read_item();
    sketch.max_ = read_item();
    UInt128 weight = 0;
    for (size_t i = 0; i < sketch.levels_.size(); ++i) {
      for (uint32_t at = starts[i]; at < starts[i + 1] && in.ok(); ++at) sketch.levels_[i].push_back(read_item());
      weight += UInt128{sketch.levels_[i].size()} << i;
    }
    sketch.room_ = sketch.Room();
    valid &= weight == sketch.count_ && sketch.room_ >= 0;
  }
  if (valid && in.ok() && in.remaining() == 0) return sketch;
  return SqlError(kBadSketch, "The bytes are not a KLL sketch of the type that the function is named for.");
}

template <typename Item>
constexpr TypeId kTypeOf = std::is_integral_v<Item> ? TypeId::kLong
                           : sizeof(Item) == 4      ? TypeId::kFloat
                                                    : TypeId::kDouble;

template <typename Item>
Item ItemAt(const Column& column, size_t row) {
  return std::is_integral_v<Item> ? static_cast<Item>(column.Int64At(row)) : static_cast<Item>(column.RealAt(row));
}

// Gives the sketch the size that the call asks for, if it does.
template <typename Item>
Kll<Item> Finished(const std::optional<Kll<Item>>& sketch, const Expr& call) {
  if (call.args.size() == 1) return sketch.value_or(Kll<Item>());
  Kll<Item> sized(call.args[1]->value.int64());
  if (sketch) sized.Unite(*sketch);
  return sized;
}

template <typename Item>
class SketchOfValues {
 public:
  void Add(const Row& row) {
    if (row.IsNull(0)) return;
    const Item item = ItemAt<Item>(row.column(0), row.index());
    if (!std::isnan(item)) SketchFor(row.call()).Add(item);
  }
  void Merge(SketchOfValues& other, const Expr& call) { SketchFor(call).Unite(other.SketchFor(call)); }
  void Finish(const Expr& call, ColumnBuilder& out) const { out.AppendText(Finished(sketch_, call).Write()); }

 private:
  Kll<Item>& SketchFor(const Expr& call) { return sketch_ ? *sketch_ : sketch_.emplace(call.args[1]->value.int64()); }

  std::optional<Kll<Item>> sketch_;
};

template <typename Item>
Status Unite(Kll<Item>& sketch, const Kll<Item>& other, const Expr&) {
  sketch.Unite(other);
  return OkStatus();
}

template <typename Item>
Status UniteTwo(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(Kll<Item> first, Kll<Item>::Read(row.Text(0)));
  HEARTH_ASSIGN_OR_RETURN(const Kll<Item> second, Kll<Item>::Read(row.Text(1)));
  first.Unite(second);
  out.AppendText(first.Write());
  return OkStatus();
}

template <typename Item>
StatusOr<int64_t> CountOf(Bytes input) {
  HEARTH_ASSIGN_OR_RETURN(const Kll<Item> sketch, Kll<Item>::Read(input.view));
  return sketch.count();
}

template <typename Item>
Status AppendQuantile(const Kll<Item>& sketch, const Column& ranks, size_t row, ColumnBuilder& out) {
  const double rank = ranks.IsNull(row) ? 0 : ranks.RealAt(row);
  if (!(rank >= 0 && rank <= 1)) return SqlError(kBadRank, "A rank must be from 0 to 1, not {}.", rank);
  const Item item = sketch.Quantile(rank);
  std::is_integral_v<Item> ? out.AppendInteger(static_cast<Int128>(item)) : out.AppendReal(static_cast<double>(item));
  return OkStatus();
}

template <typename Item>
Status AppendRank(const Kll<Item>& sketch, const Column& items, size_t row, ColumnBuilder& out) {
  out.AppendReal(sketch.Rank(items.IsNull(row) ? 0 : ItemAt<Item>(items, row)));
  return OkStatus();
}

// Answers one question, or an array of them.
template <typename Item, auto kAnswer>
Status Ask(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(const Kll<Item> sketch, Kll<Item>::Read(row.Text(0)));
  if (sketch.count() == 0) return SqlError(kBadSketch, "`{}` needs a sketch that is not empty.", row.call().name);
  if (!row.type(1).Is(TypeId::kArray)) return kAnswer(sketch, row.column(1), row.index(), out);
  const auto [questions, begin, end] = row.List(1);
  for (size_t i = begin; i < end; ++i) HEARTH_RETURN_IF_ERROR(kAnswer(sketch, questions, i, out.child(0)));
  out.CloseNested();
  return OkStatus();
}

template <TypeId kQuestion, TypeId kAnswer>
StatusOr<ExprPtr> BindAsk(Call& call) {
  const bool several = call.Is(1, TypeId::kArray) && call.type(1).element().IsNumeric();
  if (!several) HEARTH_RETURN_IF_ERROR(call.Coerce(1, kNumeric));
  call.Convert(1, several ? Type::Array(kQuestion) : Type(kQuestion));
  return call.Make(several ? Type::Array(kAnswer, false) : Type(kAnswer));
}

template <TypeId kInput>
StatusOr<ExprPtr> BindSketch(Call& call) {
  call.Convert(0, kInput);
  if (kInput != TypeId::kBinary || call.count() == 2)
    HEARTH_RETURN_IF_ERROR(BindSketchSize(call, 1, kDefaultSize, kLeastSize, UINT16_MAX, kBadSize));
  return call.MakeAggregate(TypeId::kBinary, false);
}

template <typename Item>
constexpr Definition kSketch = Takes(std::is_integral_v<Item> ? kIntegral : kNumeric, kInt)
                                   .Optional(1)
                                   .Aggregate(Accumulate<SketchOfValues<Item>>)
                                   .BoundBy(BindSketch<kTypeOf<Item>>);
template <typename Item>
constexpr Definition kMergeAll = Takes(kBinary, kInt)
                                     .Optional(1)
                                     .Aggregate(Accumulate<CombinedSketches<Kll<Item>, Unite<Item>, Finished<Item>>>)
                                     .BoundBy(BindSketch<TypeId::kBinary>);
template <typename Item>
constexpr Definition kMerge = Takes(kBinary, kBinary).ByRow<UniteTwo<Item>>();
template <typename Item>
constexpr Definition kQuantile =
    Takes(kBinary, kAny).ByRow<Ask<Item, AppendQuantile<Item>>>().BoundBy(BindAsk<TypeId::kDouble, kTypeOf<Item>>);
template <typename Item>
constexpr Definition kRank =
    Takes(kBinary, kAny).ByRow<Ask<Item, AppendRank<Item>>>().BoundBy(BindAsk<kTypeOf<Item>, TypeId::kDouble>);

// The functions for one type, whose name is their suffix.
#define HEARTH_KLL_FUNCTIONS(Item, suffix, median)                                                                \
  {"kll_sketch_agg_" suffix,                                                                                      \
   kSketch<Item>,                                                                                                 \
   {"A sketch of quantiles, of size 200 or as given.", "kll_sketch_agg_" suffix "(x, 8) IS NULL", "false"}},      \
      {"kll_merge_agg_" suffix,                                                                                   \
       kMergeAll<Item>,                                                                                           \
       {"Merges all the rows' sketches.", "kll_sketch_get_n_" suffix "(kll_merge_agg_" suffix "(NULL))", "0"}},   \
      {"kll_sketch_merge_" suffix,                                                                                \
       kMerge<Item>,                                                                                              \
       {"Merges two sketches.", "kll_sketch_merge_" suffix "(kll_sketch_agg_" suffix "(x), NULL)", "NULL"}},      \
      {"kll_sketch_get_n_" suffix,                                                                                \
       Vectorize<CountOf<Item>>(),                                                                                \
       {"How many values a sketch has seen.", "kll_sketch_get_n_" suffix "(kll_sketch_agg_" suffix "(x))", "3"}}, \
      {"kll_sketch_get_quantile_" suffix,                                                                         \
       kQuantile<Item>,                                                                                           \
       {"The value at a rank, or at each of an array.",                                                           \
        "kll_sketch_get_quantile_" suffix "(kll_sketch_agg_" suffix "(x), 0.5)", median}},                        \
  {                                                                                                               \
    "kll_sketch_get_rank_" suffix, kRank<Item>,                                                                   \
        {"The rank of a value, or of each of an array.",                                                          \
         "kll_sketch_get_rank_" suffix "(kll_sketch_agg_" suffix "(x), 6)", "1.0"}                                \
  }

constexpr Builtin kFunctions[] = {HEARTH_KLL_FUNCTIONS(int64_t, "bigint", "2"),
                                  HEARTH_KLL_FUNCTIONS(float, "float", "2.0"),
                                  HEARTH_KLL_FUNCTIONS(double, "double", "2.0")};

}  // namespace

Family KllAggregates() { return {"Quantile sketch aggregates", kFunctions}; }

}  // namespace hearth
