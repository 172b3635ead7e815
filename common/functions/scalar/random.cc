#include <cmath>

#include "common/column/hash.h"
#include "common/column/reshape.h"
#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/random_generators.h"
#include "common/functions/seeds.h"

namespace hearth {
namespace {

using enum Param;

// Gives Spark's numbers in a partition that is one morsel. Each later morsel has a stream of its own, whichever thread
// gets it.
template <typename Generator>
class RandomStream {
 public:
  explicit RandomStream(int64_t seed) : seed_(seed) {}

  Generator& At(RowPosition position) {
    const bool continues = generator_ && last_.partition == position.partition && last_.morsel == position.morsel &&
                           last_.row <= position.row;
    last_ = position;
    if (continues) return *generator_;
    const uint64_t place =
        position.morsel == 0 && position.row == 0 ? 0 : CombineHashes(HashWord(position.morsel), position.row);
    return generator_.emplace(SeedOf(position.partition) + place);
  }

 private:
  uint64_t SeedOf(int32_t partition) const {
    if (!std::is_same_v<Generator, Well>) return seed_ + partition;
    JavaRandom seeds(seed_);
    for (int64_t skipped = 0; skipped < int64_t{2} * partition; ++skipped) seeds.Bits(32);
    const uint64_t high = seeds.Bits(32);
    return (high << 32) + static_cast<int32_t>(seeds.Bits(32));
  }

  uint64_t seed_;
  RowPosition last_;
  std::optional<Generator> generator_;
};

// The seed is argument `seed`, and is drawn now if the user gave none, so that a task that is run again agrees.
StatusOr<ExprPtr> BindRandom(Call& call, size_t seed, const Type& type) {
  if (call.count() == seed) call.args.push_back(MakeLong(DrawSeed()));
  HEARTH_RETURN_IF_ERROR(call.Constant(seed).status());
  Expr result = *call.MakeAs(call.name(), type, type.IsNested() && call.args[0]->nullable, EvalMode::kAnsi);
  result.deterministic = false;
  return std::make_shared<const Expr>(std::move(result));
}

template <typename Generator, ColumnPtr (*kDraw)(Generator&, const KernelInput&)>
StatusOr<Kernel> MakeRandomKernel(const Expr& call, const EvalContext&) {
  return
      [stream = RandomStream<Generator>(call.args.back()->value.int64())](
          const KernelInput& input) mutable -> StatusOr<ColumnPtr> { return kDraw(stream.At(input.position), input); };
}

template <auto kNext>
ColumnPtr DrawReals(XorShift& generator, const KernelInput& input) {
  Array<double> values(input.rows);
  for (double& value : values) value = std::invoke(kNext, generator);
  return MakeReals(input.rows, values.Release());
}

// By Knuth's method, in steps that are small enough not to underflow. The mean is a constant.
ColumnPtr DrawPoissonCounts(Well& generator, const KernelInput& input) {
  const double mean = input.rows == 0 ? 0 : input.args[0]->RealAt(0);
  const int steps = static_cast<int>(std::ceil(mean / 500));
  const double least = std::exp(-mean / std::max(steps, 1));
  const auto draw = [&] {
    const uint64_t high = generator.Bits(26);
    return static_cast<double>(high << 26 | generator.Bits(26)) * 0x1p-52;
  };
  Array<int32_t> counts(input.rows, 0);
  for (int32_t& count : counts) {
    for (int step = 0; step < steps; ++step) {
      for (double product = draw(); product >= least; product *= draw()) ++count;
    }
  }
  return MakeNarrowIntegers(input.rows, sizeof(int32_t), counts.Release());
}

ColumnPtr TextOfOneLength(size_t rows, size_t length, Array<char>& characters) {
  Array<Offset> offsets(rows + 1);
  for (size_t row = 0; row <= rows; ++row) offsets[row] = row * length;
  return MakeText(rows, offsets.Release(), characters.Release());
}

ColumnPtr DrawUuids(MersenneTwister& generator, const KernelInput& input) {
  constexpr size_t kLength = 36;
  Array<char> characters(input.rows * kLength);
  for (char* next = characters.begin(); next < characters.end();) {
    uint32_t words[] = {generator.Bits(32), generator.Bits(32), generator.Bits(32), generator.Bits(32)};
    words[1] = (words[1] & 0xFFFF0FFF) | 0x4000;      // The version.
    words[2] = (words[2] & 0x3FFFFFFF) | 0x80000000;  // The variant.
    for (int digit = 0; digit < 32; ++digit) {
      if (digit >= 8 && digit <= 20 && digit % 4 == 0) *next++ = '-';
      *next++ = "0123456789abcdef"[words[digit / 8] >> (28 - digit % 8 * 4) & 15];
    }
  }
  return TextOfOneLength(input.rows, kLength, characters);
}

ColumnPtr DrawStrings(XorShift& generator, const KernelInput& input) {
  constexpr char kAlphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const size_t length = input.rows == 0 ? 0 : input.args[0]->Int64At(0);
  Array<char> characters(input.rows * length);
  for (char& c : characters) c = kAlphabet[std::abs(static_cast<int32_t>(generator.Bits(32)) % 62)];
  return TextOfOneLength(input.rows, length, characters);
}

ColumnPtr DrawShuffles(MersenneTwister& generator, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  Array<RowIndex> order(lists.elements->size);
  for (size_t row = 0; row < lists.rows; ++row) {
    for (size_t i = lists.begin(row); i < lists.end(row); ++i) {
      order[i] = i;
      std::swap(order[i], order[lists.begin(row) + DrawBelow(i - lists.begin(row) + 1, generator)]);
    }
  }
  return lists.With(Take(lists.elements, order));
}

StatusOr<ExprPtr> BindRandomString(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Value length, call.Constant(0));
  if (length.integer() < 0) return SqlError(kInvalidParameter, "The length of `randstr` cannot be negative.");
  HEARTH_RETURN_IF_ERROR(CheckTextSize(length.integer()));
  call.args[0] = MakeLong(length.int64());
  return BindRandom(call, 1, TypeId::kString);
}

// The wider of the two, where a decimal counts as narrower than a real and as wider than an integer.
Type UniformType(const Type& low, const Type& high) {
  if (low.Is(TypeId::kDecimal) && high.Is(TypeId::kDecimal)) return *CommonType(low, high, /*ansi=*/true);
  if (low.IsReal() != high.IsReal()) return low.IsReal() ? low : high;
  return low.id() >= high.id() ? low : high;
}

StatusOr<ExprPtr> BindUniform(Call& call) {
  HEARTH_RETURN_IF_ERROR(call.Constant(0).status());
  HEARTH_RETURN_IF_ERROR(call.Constant(1).status());
  const ExprPtr low = MakeCast(call.args[0], TypeId::kDouble), high = MakeCast(call.args[1], TypeId::kDouble);
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr fraction,
                          call.count() == 3 ? call.Bind("rand", {call.args[2]}) : call.Bind("rand", {}));
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr width, call.Bind("-", {high, low}));
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr offset, call.Bind("*", {width, fraction}));
  HEARTH_ASSIGN_OR_RETURN(ExprPtr value, call.Bind("+", {low, offset}));
  return MakeCast(std::move(value), UniformType(call.type(0), call.type(1)));
}

template <TypeId kResult>
constexpr Definition kSeeded =
    Takes(kIntegral).Optional(1).SeesNulls().BoundBy([](Call& call) { return BindRandom(call, 0, kResult); });

constexpr Builtin kFunctions[] = {
    {"poisson_count", kInternal.SeesNulls().ByKernel(MakeRandomKernel<Well, DrawPoissonCounts>)},
    {"rand random",
     kSeeded<TypeId::kDouble>.ByKernel(MakeRandomKernel<XorShift, DrawReals<DrawFraction<XorShift>>>),
     {"A random number from 0 up to 1, by an optional seed.", "rand(0)", "0.7604953758285915"}},
    {"randn",
     kSeeded<TypeId::kDouble>.ByKernel(MakeRandomKernel<XorShift, DrawReals<&XorShift::Normal>>),
     {"A random number from the normal distribution.", "abs(randn(1)) < 9", "true"}},
    {"uniform",
     Takes(kNumeric, kNumeric, kIntegral).Optional(1).BoundBy(BindUniform),
     {"A random number from one constant up to another, of their type.", "uniform(10, 20, 0)", "17"}},
    {"randstr",
     Takes(kInt, kIntegral)
         .Optional(1)
         .SeesNulls()
         .BoundBy(BindRandomString)
         .ByKernel(MakeRandomKernel<XorShift, DrawStrings>),
     {"So many random letters and digits.", "randstr(3, 0)", "ceV"}},
    {"uuid",
     kSeeded<TypeId::kString>.ByKernel(MakeRandomKernel<MersenneTwister, DrawUuids>),
     {"A random UUID.", "length(uuid())", "36"}},
    {"shuffle",
     Takes(kArray, kIntegral)
         .Optional(1)
         .SeesNulls()
         .BoundBy([](Call& call) { return BindRandom(call, 1, Type(call.type(0))); })
         .ByKernel(MakeRandomKernel<MersenneTwister, DrawShuffles>),
     {"An array in a random order.", "sort_array(shuffle(array(1, 2, 3)))", "[1, 2, 3]"}},
};

}  // namespace

Family RandomFunctions() { return {"Random values", kFunctions}; }

}  // namespace hearth
