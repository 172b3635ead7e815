#include <cmath>

#include "absl/random/random.h"
#include "common/column/hash.h"
#include "common/column/reshape.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/murmur3.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kRaisedByUser{"USER_RAISED_EXCEPTION", "P0001", ErrorKind::kRuntime};

// Spark's generator, so that a seed gives Spark's numbers in a partition that is one morsel.
class RandomStream {
 public:
  explicit RandomStream(int64_t seed) : seed_(seed) {}

  // Each morsel has a stream of its own, whichever thread gets it.
  void MoveTo(RowPosition position) {
    const bool continues = last_ && last_->partition == position.partition && last_->morsel == position.morsel &&
                           last_->row <= position.row;
    last_ = position;
    if (continues) return;
    const uint64_t place =
        position.morsel == 0 && position.row == 0 ? 0 : CombineHashes(HashWord(position.morsel), position.row);
    const uint64_t bytes = std::byteswap(seed_ + position.partition + place);
    const uint32_t low = MurmurOfLong(bytes, 0x3c074a61);
    state_ = uint64_t{MurmurOfLong(bytes, low)} << 32 | low;
    spare_.reset();
  }

  uint64_t Bits(int count) {
    state_ ^= state_ << 21;
    state_ ^= state_ >> 35;
    state_ ^= state_ << 4;
    return state_ & ((uint64_t{1} << count) - 1);
  }

  double Uniform() {
    const uint64_t high = Bits(26);
    return static_cast<double>((high << 27) + Bits(27)) * 0x1p-53;
  }

  // Marsaglia's polar method, which yields two at a time.
  double Normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = 2 * Uniform() - 1, y = 2 * Uniform() - 1, square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * factor;
      return x * factor;
    }
  }

 private:
  uint64_t seed_;
  uint64_t state_ = 0;
  std::optional<RowPosition> last_;
  std::optional<double> spare_;
};

// The seed is argument `seed`, and is drawn now if the user gave none, so that a task that is run again agrees.
StatusOr<ExprPtr> BindRandom(Call& call, size_t seed, const Type& type) {
  if (call.count() == seed) call.args.push_back(MakeLong(absl::Uniform<int64_t>(absl::BitGen(), INT64_MIN, INT64_MAX)));
  HEARTH_RETURN_IF_ERROR(call.Constant(seed).status());
  Expr result = *call.MakeAs(call.name(), type, seed > 0 && call.args[0]->nullable, EvalMode::kAnsi);
  result.deterministic = false;
  return std::make_shared<const Expr>(std::move(result));
}

template <ColumnPtr (*kDraw)(RandomStream&, const KernelInput&)>
StatusOr<Kernel> MakeRandomKernel(const Expr& call, const EvalContext&) {
  return [stream =
              RandomStream(call.args.back()->value.int64())](const KernelInput& input) mutable -> StatusOr<ColumnPtr> {
    stream.MoveTo(input.position);
    return kDraw(stream, input);
  };
}

template <double (RandomStream::*kNext)()>
ColumnPtr DrawReals(RandomStream& stream, const KernelInput& input) {
  Array<double> values(input.rows);
  for (double& value : values) value = (stream.*kNext)();
  return MakeReals(input.rows, values.Release());
}

ColumnPtr DrawUuids(RandomStream& stream, const KernelInput& input) {
  ColumnBuilder out(TypeId::kString);
  for (size_t row = 0; row < input.rows; ++row) {
    char text[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
    for (char& c : text) {
      if (c == 'x' || c == 'y') c = "0123456789abcdef"[c == 'x' ? stream.Bits(32) >> 28 : 8 + (stream.Bits(32) >> 30)];
    }
    out.AppendText(text);
  }
  return out.Finish();
}

ColumnPtr DrawShuffles(RandomStream& stream, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  Array<RowIndex> order(lists.elements->size);
  for (size_t row = 0; row < lists.rows; ++row) {
    for (size_t i = lists.begin(row); i < lists.end(row); ++i) {
      order[i] = i;
      std::swap(order[i], order[lists.begin(row) + stream.Bits(48) % (i - lists.begin(row) + 1)]);
    }
  }
  return lists.With(Take(lists.elements, order));
}

template <TypeId kResult>
constexpr Definition kSeeded =
    Takes(kIntegral).Optional(1).SeesNulls().BoundBy([](Call& call) { return BindRandom(call, 0, kResult); });

StatusOr<ExprPtr> BindTypeOf(Call& call) { return MakeString(call.type(0).ToString()); }
StatusOr<ExprPtr> BindVersion(Call&) { return MakeString("4.1.0 hearth-" HEARTH_VERSION); }

// The evaluator computes these.
template <TypeId kResult>
StatusOr<ExprPtr> BindPositional(Call& call) {
  Expr result = *call.MakeNeverNull(kResult);
  result.deterministic = false;
  return std::make_shared<const Expr>(std::move(result));
}

Status RaiseError(const Row& row, ColumnBuilder&) {
  return SqlError(kRaisedByUser, "{}", row.IsNull(0) ? "null" : row.Text(0));
}
StatusOr<ExprPtr> BindRaiseError(Call& call) { return call.Make(TypeId::kVoid); }

StatusOr<ExprPtr> BindAssertTrue(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(
      ExprPtr failure,
      call.Bind("raise_error",
                {call.count() == 2 ? call.args[1] : MakeString("The condition of assert_true is not true.")}));
  return MakeIf(call.args[0], MakeNull(TypeId::kVoid), std::move(failure));
}

constexpr Builtin kFunctions[] = {
    {"rand random",
     kSeeded<TypeId::kDouble>.ByKernel(MakeRandomKernel<DrawReals<&RandomStream::Uniform>>),
     {"A random number from 0 up to 1, by an optional seed.", "rand(0)", "0.7604953758285915"}},
    {"randn",
     kSeeded<TypeId::kDouble>.ByKernel(MakeRandomKernel<DrawReals<&RandomStream::Normal>>),
     {"A random number from the normal distribution.", "abs(randn(1)) < 9", "true"}},
    {"uuid",
     kSeeded<TypeId::kString>.ByKernel(MakeRandomKernel<DrawUuids>),
     {"A random UUID.", "length(uuid())", "36"}},
    {"shuffle",
     Takes(kArray, kIntegral)
         .Optional(1)
         .SeesNulls()
         .BoundBy([](Call& call) { return BindRandom(call, 1, Type(call.type(0))); })
         .ByKernel(MakeRandomKernel<DrawShuffles>),
     {"An array in a random order.", "sort_array(shuffle(array(1, 2, 3)))", "[1, 2, 3]"}},
    {"spark_partition_id",
     Takes().BoundBy(BindPositional<TypeId::kInt>),
     {"The number of the row's partition.", "spark_partition_id() >= 0", "true"}},
    {"monotonically_increasing_id",
     Takes().BoundBy(BindPositional<TypeId::kLong>),
     {"A unique number that grows from row to row.", "monotonically_increasing_id() >= 0", "true"}},
    {"typeof", Takes(kAny).BoundBy(BindTypeOf), {"The name of a value's type.", "typeof(1.5)", "decimal(2,1)"}},
    {"version",
     Takes().BoundBy(BindVersion),
     {"The Spark version that Hearth follows, and its own.", "left(version(), 3)", "4.1"}},
    {"raise_error",
     Takes(kString).OrNull().SeesNulls().BoundBy(BindRaiseError).ByRow<RaiseError>(),
     {"Fails the query with a message.", "if(1 > 2, raise_error('no'), 'ok')", "ok"}},
    {"assert_true",
     Takes(kBoolean, kString).Optional(1).BoundBy(BindAssertTrue),
     {"NULL if a condition holds, and otherwise an error.", "assert_true(1 < 2)", "NULL"}},
};

}  // namespace

Family MiscellaneousFunctions() { return {"Miscellaneous", kFunctions}; }

}  // namespace hearth
