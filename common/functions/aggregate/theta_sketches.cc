#include <algorithm>
#include <cmath>
#include <iterator>

#include "common/functions/aggregate/sketches.h"
#include "common/functions/cast.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadSize{"THETA_INVALID_LG_NOM_ENTRIES", "22546", ErrorKind::kRuntime};
constexpr ErrorClass kBadSketch{"THETA_INVALID_INPUT_SKETCH_BUFFER", "22546", ErrorKind::kRuntime};

// All the 63-bit hashes that are below a limit.
struct Theta {
  static constexpr uint64_t kNoLimit = INT64_MAX;

  static StatusOr<Theta> Read(std::string_view bytes);
  CountedString Write() const;
  // Sorts the hashes, and lowers the limit until at most `most` are left.
  void Trim(size_t most);

  CountedVector<uint64_t> hashes;
  uint64_t limit = kNoLimit;
};

enum Flag : uint8_t { kReadOnly = 2, kEmpty = 4, kCompact = 8, kOrdered = 16 };
constexpr uint8_t kPlainVersion = 3, kPackedVersion = 4, kFamily = 3;
constexpr uint16_t kHashOfSeed = 0x93CC;

void Theta::Trim(size_t most) {
  std::erase_if(hashes, [&](uint64_t hash) { return hash >= limit; });
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  if (hashes.size() <= most) return;
  limit = hashes[most];
  hashes.resize(most);
}

CountedString Theta::Write() const {
  const int words = limit < kNoLimit ? 3 : hashes.empty() ? 1 : 2;
  CountedString out;
  WriteBytes(out, words, kPlainVersion, kFamily, 0, 0, kReadOnly | kCompact | kOrdered | (words == 1 ? kEmpty : 0));
  WriteNumbers(out, kHashOfSeed);
  if (words > 1) WriteNumbers(out, static_cast<uint32_t>(hashes.size()), 1.0F);
  if (words > 2) WriteNumbers(out, limit);
  for (const uint64_t hash : hashes) WriteNumbers(out, hash);
  return out;
}

// Each hash is given as its distance from the last, in so many bits, the highest first.
void ReadPacked(SketchReader& in, size_t count, int bits, Theta& sketch) {
  const std::string_view packed = in.ReadBytes((count * bits + 7) / 8);
  UInt128 window = 0;
  uint64_t hash = 0;
  for (size_t next = 0, held = 0; in.ok() && sketch.hashes.size() < count; held -= bits) {
    for (; held < bits; held += 8) window = window << 8 | static_cast<uint8_t>(packed[next++]);
    sketch.hashes.push_back(hash += static_cast<uint64_t>(window >> (held - bits)) & ((uint64_t{1} << bits) - 1));
  }
}

StatusOr<Theta> Theta::Read(std::string_view bytes) {
  SketchReader in(bytes);
  const auto [first, version, family, bits, count_bytes, flags] = in.Read<std::array<uint8_t, 6>>();
  const int words = first & 63;
  const bool seed_fits = in.Read<uint16_t>() == kHashOfSeed || (flags & kEmpty);
  const bool packed = version == kPackedVersion && bits > 0 && bits < 64 && count_bytes <= 4;
  Theta sketch;
  uint32_t count = flags & kEmpty ? 0 : 1;
  if (!packed && words > 1) count = in.Read<std::array<uint32_t, 2>>()[0];
  if (words > (packed ? 1 : 2)) sketch.limit = in.Read<uint64_t>();
  if (packed) {
    count = 0;
    in.ReadBytes(count_bytes).copy(reinterpret_cast<char*>(&count), count_bytes);
    ReadPacked(in, count, bits, sketch);
  }
  while (in.ok() && sketch.hashes.size() < count) sketch.hashes.push_back(in.Read<uint64_t>());
  if (!in.ok() || family != kFamily || !seed_fits || (!packed && version != kPlainVersion) ||
      sketch.limit - 1 >= kNoLimit) {
    return SqlError(kBadSketch, "The bytes are not a theta sketch, such as `theta_sketch_agg` makes.");
  }
  sketch.Trim(SIZE_MAX);
  return sketch;
}

// The call's last argument is the logarithm.
size_t SizeOf(const Expr& call) { return size_t{1} << call.args.back()->value.int64(); }

Status Unite(Theta& sketch, const Theta& other, const Expr& call) {
  sketch.limit = std::min(sketch.limit, other.limit);
  std::ranges::copy_if(other.hashes, std::back_inserter(sketch.hashes),
                       [&](uint64_t hash) { return hash < sketch.limit; });
  if (sketch.hashes.size() > 2 * SizeOf(call)) sketch.Trim(SizeOf(call));
  return OkStatus();
}

// Keeps the hashes that are in `other`, or those that are not.
template <bool kShared>
Status Keep(Theta& sketch, const Theta& other, const Expr&) {
  sketch.limit = std::min(sketch.limit, other.limit);
  std::erase_if(sketch.hashes, [&](uint64_t hash) {
    return hash >= sketch.limit || std::ranges::binary_search(other.hashes, hash) != kShared;
  });
  return OkStatus();
}

Theta Finished(const std::optional<Theta>& given, const Expr& call) {
  Theta sketch = given.value_or(Theta());
  if (call.args.back()->type.Is(TypeId::kInt)) sketch.Trim(SizeOf(call));
  return sketch;
}

class SketchOfValues {
 public:
  void Add(const Row& row) {
    const auto hash = SketchHash(row);
    if (!hash || (*hash)[0] >> 1 >= sketch_.limit) return;
    CountedVector<uint64_t>& hashes = sketch_.hashes;
    // Trimming before the vector grows keeps memory in step with the distinct values.
    if (hashes.size() >= 16 && hashes.size() == hashes.capacity()) {
      sketch_.Trim(SizeOf(row.call()));
      hashes.reserve(2 * hashes.size());
    }
    hashes.push_back((*hash)[0] >> 1);
  }
  void Merge(SketchOfValues& other, const Expr& call) { Unite(sketch_, other.sketch_, call).IgnoreError(); }
  void Finish(const Expr& call, ColumnBuilder& out) const { out.AppendText(Finished(sketch_, call).Write()); }

 private:
  Theta sketch_;
};

template <auto kCombine>
Status CombineTwo(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(Theta first, Theta::Read(row.Text(0)));
  HEARTH_ASSIGN_OR_RETURN(const Theta second, Theta::Read(row.Text(1)));
  HEARTH_RETURN_IF_ERROR(kCombine(first, second, row.call()));
  out.AppendText(Finished(std::move(first), row.call()).Write());
  return OkStatus();
}

StatusOr<int64_t> Estimate(Bytes input) {
  HEARTH_ASSIGN_OR_RETURN(const Theta sketch, Theta::Read(input.view));
  return SaturatingLong(
      std::round(static_cast<double>(sketch.hashes.size()) * (0x1p63 / static_cast<double>(sketch.limit))));
}

template <size_t kInputs>
StatusOr<ExprPtr> BindSized(Call& call) {
  const Type& type = call.type(0);
  const bool is_numbers = type == Type::Array(TypeId::kInt) || type == Type::Array(TypeId::kLong);
  if (!is_numbers && !type.IsIntegral() && !type.IsReal() && type.storage() != Storage::kText)
    return call.Mismatch(0, "an integer, a real number, STRING, BINARY or an ARRAY of INT or BIGINT");
  HEARTH_RETURN_IF_ERROR(BindSketchSize(call, kInputs, 12, 4, 26, kBadSize));
  return kInputs == 1 ? call.MakeAggregate(TypeId::kBinary, false) : call.Make(TypeId::kBinary);
}

template <auto kCombine>
constexpr AccumulatorMaker kCombined = Accumulate<CombinedSketches<Theta, kCombine, Finished>>;

constexpr Builtin kFunctions[] = {
    {"theta_sketch_agg",
     Takes(kAny, kInt).Optional(1).Aggregate(Accumulate<SketchOfValues>).BoundBy(BindSized<1>),
     {"A theta sketch, of 2 to the power of 12, or of the second argument, hashes.",
      "theta_sketch_estimate(theta_sketch_agg(x, 8))", "3"}},
    {"theta_sketch_estimate",
     Vectorize<Estimate>(),
     {"About how many distinct values a sketch stands for.", "theta_sketch_estimate(theta_sketch_agg(x % 2))", "2"}},
    {"theta_union",
     Takes(kBinary, kBinary, kInt).Optional(1).BoundBy(BindSized<2>).ByRow<CombineTwo<Unite>>(),
     {"The union of two sketches, with an optional size.",
      "theta_sketch_estimate(theta_union(theta_sketch_agg(x), theta_sketch_agg(x + 1)))", "5"}},
    {"theta_intersection",
     Takes(kBinary, kBinary).ByRow<CombineTwo<Keep<true>>>(),
     {"Their intersection.", "theta_sketch_estimate(theta_intersection(theta_sketch_agg(x), theta_sketch_agg(x + 1)))",
      "1"}},
    {"theta_difference",
     Takes(kBinary, kBinary).ByRow<CombineTwo<Keep<false>>>(),
     {"The first without the second.",
      "theta_sketch_estimate(theta_difference(theta_sketch_agg(x), theta_sketch_agg(x + 1)))", "2"}},
    {"theta_union_agg",
     Takes(kBinary, kInt).Optional(1).Aggregate(kCombined<Unite>).BoundBy(BindSized<1>),
     {"The union of all the rows' sketches.", "theta_sketch_estimate(theta_union_agg(NULL))", "0"}},
    {"theta_intersection_agg",
     Takes(kBinary).Aggregate(kCombined<Keep<true>>),
     {"Their intersection.", "theta_sketch_estimate(theta_intersection_agg(NULL))", "0"}},
};

}  // namespace

Family ThetaAggregates() { return {"Theta sketch aggregates", kFunctions}; }

}  // namespace hearth
