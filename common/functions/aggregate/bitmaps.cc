#include <algorithm>
#include <bit>
#include <cstring>

#include "common/functions/aggregate/states.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadPosition{"INVALID_BITMAP_POSITION", "22003", ErrorKind::kArrayIndex};
constexpr size_t kBytes = 4096;
constexpr int64_t kBits = 8 * kBytes;

int64_t BucketNumber(int64_t value) { return value > 0 ? 1 + (value - 1) / kBits : value / kBits; }
int64_t BitPosition(int64_t value) { return value > 0 ? (value - 1) % kBits : -(value % kBits); }

int64_t CountBits(Bytes bitmap) {
  int64_t count = 0;
  size_t i = 0;
  for (uint64_t word = 0; i + sizeof(word) <= bitmap.view.size(); i += sizeof(word)) {
    std::memcpy(&word, bitmap.view.data() + i, sizeof(word));
    count += std::popcount(word);
  }
  for (const char byte : bitmap.view.substr(i)) count += std::popcount(static_cast<uint8_t>(byte));
  return count;
}

StatusOr<int64_t> CheckPosition(int64_t position) {
  if (position >= 0 && position < kBits) return position;
  return SqlError(kBadPosition, "The position {} is outside a bitmap, which has {} bits.", position, kBits);
}

// It takes positions, or bitmaps, of which a short one ends in zeros.
template <bool kIntersects>
class Bitmap {
 public:
  void Add(const Row& row) {
    if (row.IsNull(0)) return;
    if (row.column(0).storage == Storage::kText) return Combine(row.Text(0));
    char& byte = bits_[row.Int(0) / 8];
    byte = static_cast<char>(byte | 1 << row.Int(0) % 8);
  }
  void Merge(Bitmap& other, const Expr&) { Combine(other.bits_); }
  void Finish(const Expr&, ColumnBuilder& out) const { out.AppendText(bits_); }

 private:
  void Combine(std::string_view other) {
    other = other.substr(0, kBytes);
    using Operation = std::conditional_t<kIntersects, std::bit_and<char>, std::bit_or<char>>;
    const auto rest = std::ranges::transform(other, bits_, bits_.begin(), Operation()).out;
    if (kIntersects) std::fill(rest, bits_.end(), 0);
  }

  CountedString bits_ = CountedString(kBytes, kIntersects ? '\xFF' : '\0');
};

StatusOr<ExprPtr> BindBitmap(Call& call) {
  if (call.Is(0, TypeId::kLong)) call.args[0] = MakeCall("check_bit_position", TypeId::kLong, call.args, true);
  return call.MakeAggregate(TypeId::kBinary, false);
}

constexpr Builtin kFunctions[] = {
    {"check_bit_position", Vectorize<CheckPosition>().Internal()},
    {"bitmap_bucket_number",
     Vectorize<BucketNumber>(),
     {"Which bitmap of 32,768 bits a number belongs in.", "max(bitmap_bucket_number(x * 10000))", "2"}},
    {"bitmap_bit_position",
     Vectorize<BitPosition>(),
     {"A number's position in that bitmap.", "max(bitmap_bit_position(x))", "5"}},
    {"bitmap_construct_agg",
     Takes(kLong).Aggregate(Accumulate<Bitmap<false>>).BoundBy(BindBitmap),
     {"A bitmap with these positions set.", "hex(left(bitmap_construct_agg(x), 1))", "46"}},
    {"bitmap_or_agg",
     Takes(kBinary).Aggregate(Accumulate<Bitmap<false>>).BoundBy(BindBitmap),
     {"The union of bitmaps.", "hex(left(bitmap_or_agg(unhex(y)), 1))", "30"}},
    {"bitmap_and_agg",
     Takes(kBinary).Aggregate(Accumulate<Bitmap<true>>).BoundBy(BindBitmap),
     {"The intersection of bitmaps.", "hex(left(bitmap_and_agg(unhex(y + 1)), 1))", "01"}},
    {"bitmap_count", Vectorize<CountBits>(), {"How many bits are set.", "bitmap_count(bitmap_construct_agg(x))", "3"}},
};

}  // namespace

Family BitmapAggregates() { return {"Bitmap aggregates", kFunctions}; }

}  // namespace hearth
