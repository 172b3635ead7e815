#include <algorithm>
#include <bit>
#include <cmath>

#include "common/functions/aggregate/distinct_estimate.h"
#include "common/functions/aggregate/sketches.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadSize{"HLL_INVALID_LG_K", "22546", ErrorKind::kRuntime};
constexpr ErrorClass kBadSketch{"HLL_INVALID_INPUT_SKETCH_BUFFER", "22546", ErrorKind::kRuntime};
constexpr ErrorClass kDifferentSizes{"HLL_UNION_DIFFERENT_LG_K", "22000", ErrorKind::kRuntime};

constexpr int kLeastLogSize = 4, kDefaultLogSize = 12, kMostLogSize = 21;

// A coupon is 26 bits of address with a rank above them. A sketch keeps coupons while they are few, and then the
// highest rank at each of its registers.
class Hll {
 public:
  explicit Hll(int log_size = kDefaultLogSize) : log_size_(log_size) {}
  static StatusOr<Hll> Read(std::string_view bytes);

  int log_size() const { return log_size_; }
  void Add(const std::array<uint64_t, 2>& hash) {
    AddCoupon((std::min(std::countl_zero(hash[1]), 62) + 1U) << kAddressBits | (hash[0] & kAddressMask));
  }
  void Unite(const Hll& other);
  double Estimate() const;
  CountedString Write() const;

 private:
  enum Mode : uint8_t { kList, kSet, kRegisters };
  enum Flag : uint8_t { kEmpty = 4, kCompact = 8, kMerged = 16 };
  static constexpr int kAddressBits = 26;
  static constexpr uint32_t kAddressMask = (1U << kAddressBits) - 1;
  static constexpr size_t kMostListed = 7;
  static constexpr uint8_t kVersion = 1, kFamily = 7, kBytePerRegister = 2;

  size_t size() const { return size_t{1} << log_size_; }
  size_t most_coupons() const { return log_size_ < 8 ? kMostListed : size() / 32 * 3; }
  void AddCoupon(uint32_t coupon);
  void Raise(size_t address, uint8_t rank) {
    uint8_t& known = registers_[address & (size() - 1)];
    known = std::max(known, rank);
  }
  void UseRegisters();
  void ReadRegisters(SketchReader& in, int bits, uint8_t base);

  int log_size_;
  CountedVector<uint32_t> coupons_;  // Ascending.
  CountedVector<uint8_t> registers_;
  std::optional<double> stored_estimate_;  // One that was never merged comes with a better estimate.
};

void Hll::AddCoupon(uint32_t coupon) {
  if (!registers_.empty()) return Raise(coupon & kAddressMask, coupon >> kAddressBits);
  const auto place = std::ranges::lower_bound(coupons_, coupon);
  if (place == coupons_.end() || *place != coupon) coupons_.insert(place, coupon);
  if (coupons_.size() > most_coupons()) UseRegisters();
}

void Hll::UseRegisters() {
  registers_.resize(size());
  for (const uint32_t coupon : std::exchange(coupons_, {})) AddCoupon(coupon);
}

void Hll::Unite(const Hll& other) {
  if (other.coupons_.empty() && other.registers_.empty()) return;
  if (other.log_size_ < log_size_) {
    Hll smaller(other.log_size_);
    smaller.Unite(*this);
    *this = std::move(smaller);
  }
  stored_estimate_ = coupons_.empty() && registers_.empty() ? other.stored_estimate_ : std::nullopt;
  for (const uint32_t coupon : other.coupons_) AddCoupon(coupon);
  if (!other.registers_.empty()) UseRegisters();
  for (size_t i = 0; i < other.registers_.size(); ++i) Raise(i, other.registers_[i]);
}

// Coupons are corrected for collisions. Registers are counted while many are empty, and then take Ertl's
// estimator, which needs no table of biases.
double Hll::Estimate() const {
  if (stored_estimate_) return *stored_estimate_;
  const auto count = static_cast<double>(coupons_.size()), slots = static_cast<double>(size());
  if (registers_.empty()) return count + count * (count - 1) / std::ldexp(6, kAddressBits);
  std::array<uint32_t, 64> ranks{};
  for (const uint8_t rank : registers_) ++ranks[rank];
  if (2 * ranks[0] > size()) {
    double draws = 0;  // How many it takes, on average, to hit so many registers.
    for (size_t empty = size(); empty > ranks[0]; --empty) draws += slots / static_cast<double>(empty);
    return draws;
  }
  double empty = ranks[0] / slots, sum = empty * slots;
  for (int doublings = 0; doublings < 64; ++doublings) sum += std::ldexp(empty *= empty, doublings) * slots;
  for (int rank = 1; rank < std::ssize(ranks); ++rank) sum += std::ldexp(ranks[rank], -rank);
  return HyperLogLogAlpha(log_size_) * slots * slots / sum;
}

CountedString Hll::Write() const {
  CountedString out;
  const auto count = static_cast<uint32_t>(coupons_.size());
  if (registers_.empty() && count <= kMostListed) {
    WriteBytes(out, 2, kVersion, kFamily, log_size_, 3, kCompact | (count == 0 ? kEmpty : 0), count,
               kBytePerRegister << 2 | kList);
  } else if (registers_.empty()) {
    const int log_slots = std::max(5, static_cast<int>(std::bit_width((4 * count - 1) / 3)));
    WriteBytes(out, 3, kVersion, kFamily, log_size_, log_slots, kCompact, 0, kBytePerRegister << 2 | kSet);
    WriteNumbers(out, count);
  } else {
    double inverses[2] = {};  // Of the small and of the large ranks, which are summed apart to keep their digits.
    for (const uint8_t rank : registers_) inverses[rank >= 32] += 1 / static_cast<double>(uint64_t{1} << rank);
    WriteBytes(out, 10, kVersion, kFamily, log_size_, 0, kCompact | (stored_estimate_ ? 0 : kMerged), 0,
               kBytePerRegister << 2 | kRegisters);
    WriteNumbers(out, stored_estimate_.value_or(0), inverses[0], inverses[1],
                 static_cast<uint32_t>(std::ranges::count(registers_, 0)), uint32_t{0});
  }
  for (const uint32_t coupon : coupons_) WriteNumbers(out, coupon);
  out.append(registers_.begin(), registers_.end());
  return out;
}

// Four bits count from `base`, and their highest value leaves the rank to a coupon that follows.
void Hll::ReadRegisters(SketchReader& in, int bits, uint8_t base) {
  const std::string_view packed = in.ReadBytes(size() * bits / 8 + (bits == 6));
  if (!in.ok()) return;
  registers_.resize(size());
  for (size_t i = 0; i < size(); ++i) {
    uint16_t word = 0;
    packed.copy(reinterpret_cast<char*>(&word), sizeof(word), i * bits / 8);
    registers_[i] = std::min((word >> i * bits % 8 & ((1 << bits) - 1)) + (bits == 4 ? base : 0), 63);
  }
}

StatusOr<Hll> Hll::Read(std::string_view bytes) {
  SketchReader in(bytes);
  const auto [words, version, family, log_size, log_slots, flags, listed, form] = in.Read<std::array<uint8_t, 8>>();
  const int mode = form & 3, width = form >> 2;
  const bool known = version == kVersion && family == kFamily && log_size >= kLeastLogSize &&
                     log_size <= kMostLogSize && mode <= kRegisters && width <= kBytePerRegister;
  Hll sketch(known ? log_size : kDefaultLogSize);
  size_t coupons = mode == kSet ? in.Read<uint32_t>() : listed;
  if (known && mode == kRegisters) {
    const double estimate = in.Read<std::array<double, 3>>()[0];
    if (!(flags & kMerged) && estimate >= 0 && estimate < 0x1p63) sketch.stored_estimate_ = estimate;
    coupons = in.Read<std::array<uint32_t, 2>>()[1];
    sketch.ReadRegisters(in, 4 + 2 * width, listed);
  }
  if (!known || !in.ok() || coupons > in.remaining() / sizeof(uint32_t))
    return SqlError(kBadSketch, "The bytes are not an HLL sketch, such as `hll_sketch_agg` makes.");
  // Unless the sketch is compact, the coupons lie in a table with empty slots.
  while (coupons > 0 && in.remaining() >= sizeof(uint32_t)) {
    if (const auto coupon = in.Read<uint32_t>()) sketch.AddCoupon(coupon);
  }
  return sketch;
}

int LogSizeOf(const Expr& call) { return static_cast<int>(call.args[1]->value.int64()); }

class SketchOfValues {
 public:
  void Add(const Row& row) {
    if (const auto hash = SketchHash(row)) SketchFor(row.call()).Add(*hash);
  }
  void Merge(SketchOfValues& other, const Expr& call) { SketchFor(call).Unite(other.SketchFor(call)); }
  void Finish(const Expr& call, ColumnBuilder& out) const {
    out.AppendText(sketch_ ? sketch_->Write() : Hll(LogSizeOf(call)).Write());
  }

 private:
  Hll& SketchFor(const Expr& call) { return sketch_ ? *sketch_ : sketch_.emplace(LogSizeOf(call)); }

  std::optional<Hll> sketch_;
};

// The call's last argument says whether sizes may differ.
Status Unite(Hll& sketch, const Hll& other, const Expr& call) {
  if (sketch.log_size() != other.log_size() && call.args.back()->value.integer() == 0) {
    return SqlError(kDifferentSizes, "The sketches have the sizes {} and {}. To allow that, pass TRUE to `{}`.",
                    sketch.log_size(), other.log_size(), call.name);
  }
  sketch.Unite(other);
  return OkStatus();
}

Hll OrEmpty(const std::optional<Hll>& sketch, const Expr&) { return sketch.value_or(Hll()); }

Status UniteTwo(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(Hll first, Hll::Read(row.Text(0)));
  HEARTH_ASSIGN_OR_RETURN(const Hll second, Hll::Read(row.Text(1)));
  HEARTH_RETURN_IF_ERROR(Unite(first, second, row.call()));
  out.AppendText(first.Write());
  return OkStatus();
}

StatusOr<int64_t> Estimate(Bytes input) {
  HEARTH_ASSIGN_OR_RETURN(const Hll sketch, Hll::Read(input.view));
  return std::llround(sketch.Estimate());
}

StatusOr<ExprPtr> BindSketch(Call& call) {
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, call.type(0).IsNumeric() ? kLong : kText));
  HEARTH_RETURN_IF_ERROR(BindSketchSize(call, 1, kDefaultLogSize, kLeastLogSize, kMostLogSize, kBadSize));
  return call.MakeAggregate(TypeId::kBinary, false);
}

template <size_t kSketches>
StatusOr<ExprPtr> BindUnion(Call& call) {
  if (call.count() == kSketches) call.args.push_back(MakeBoolean(false));
  HEARTH_RETURN_IF_ERROR(call.Constant(kSketches).status());
  return kSketches == 1 ? call.MakeAggregate(TypeId::kBinary, false) : call.Make(TypeId::kBinary);
}

constexpr Builtin kFunctions[] = {
    {"hll_sketch_agg",
     Takes(kAny, kInt).Optional(1).Aggregate(Accumulate<SketchOfValues>).BoundBy(BindSketch),
     {"A HyperLogLog sketch, with 2 to the power of 12, or of the second argument, registers.",
      "hll_sketch_estimate(hll_sketch_agg(x, 8))", "3"}},
    {"hll_sketch_estimate",
     Vectorize<Estimate>(),
     {"About how many distinct values a sketch has seen.", "hll_sketch_estimate(hll_sketch_agg(x % 2))", "2"}},
    {"hll_union",
     Takes(kBinary, kBinary, kBoolean).Optional(1).BoundBy(BindUnion<2>).ByRow<UniteTwo>(),
     {"The union of two sketches, which may differ in size if the last argument is true.",
      "hll_sketch_estimate(hll_union(hll_sketch_agg(x), hll_sketch_agg(y)))", "6"}},
    {"hll_union_agg",
     Takes(kBinary, kBoolean)
         .Optional(1)
         .Aggregate(Accumulate<CombinedSketches<Hll, Unite, OrEmpty>>)
         .BoundBy(BindUnion<1>),
     {"The union of all the rows' sketches.", "hll_sketch_estimate(hll_union_agg(NULL))", "0"}},
};

}  // namespace

Family HllAggregates() { return {"HyperLogLog aggregates", kFunctions}; }

}  // namespace hearth
