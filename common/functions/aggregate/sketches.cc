#include "common/functions/aggregate/sketches.h"

#include <bit>
#include <cmath>

namespace hearth {
namespace {

constexpr uint64_t kSeed = 9001;

uint64_t Avalanche(uint64_t hash) {
  hash = (hash ^ hash >> 33) * 0xff51afd7ed558ccd;
  hash = (hash ^ hash >> 33) * 0xc4ceb9fe1a85ec53;
  return hash ^ hash >> 33;
}

std::array<uint64_t, 2> Murmur128(std::string_view bytes) {
  constexpr uint64_t kFirst = 0x87c37b91114253d5, kSecond = 0x4cf5ad432745937f;
  uint64_t low = kSeed, high = kSeed;
  for (size_t at = 0; at < bytes.size(); at += 16) {
    uint64_t words[2] = {};
    const bool is_whole = bytes.copy(reinterpret_cast<char*>(words), sizeof(words), at) == sizeof(words);
    low ^= std::rotl(words[0] * kFirst, 31) * kSecond;
    if (is_whole) low = (std::rotl(low, 27) + high) * 5 + 0x52dce729;
    high ^= std::rotl(words[1] * kSecond, 33) * kFirst;
    if (is_whole) high = (std::rotl(high, 31) + low) * 5 + 0x38495ab5;
  }
  low = (low ^ bytes.size()) + (high ^= bytes.size());
  high = Avalanche(high + low);
  low = Avalanche(low) + high;
  return {low, high + low};
}

template <typename T>
std::string_view BytesOf(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

}  // namespace

std::optional<std::array<uint64_t, 2>> SketchHash(const Row& row) {
  if (row.IsNull(0)) return std::nullopt;
  const Storage storage = row.column(0).storage;
  if (storage == Storage::kInteger) return Murmur128(BytesOf(row.Int(0)));
  if (storage == Storage::kReal) return Murmur128(BytesOf<double>(std::isnan(row.Real(0)) ? NAN : row.Real(0) + 0.0));
  if (storage == Storage::kText) return row.Text(0).empty() ? std::nullopt : std::optional(Murmur128(row.Text(0)));
  const auto [items, begin, end] = row.List(0);
  const size_t width = row.type(0).fields()[0].type.Is(TypeId::kInt) ? sizeof(int32_t) : sizeof(int64_t);
  std::string& bytes = row.scratch();
  for (size_t i = begin; i < end; ++i) bytes += BytesOf(items.IsNull(i) ? 0 : items.Int64At(i)).substr(0, width);
  return bytes.empty() ? std::nullopt : std::optional(Murmur128(bytes));
}

Status BindSketchSize(Call& call, size_t arg, int otherwise, int least, int most, const ErrorClass& error) {
  if (call.count() == arg) call.args.push_back(MakeInt(otherwise));
  HEARTH_ASSIGN_OR_RETURN(const Value size, call.Constant(arg));
  if (size.integer() >= least && size.integer() <= most) return OkStatus();
  return SqlError(error, "Argument {} of `{}` must be from {} to {}.", arg + 1, call.name(), least, most);
}

}  // namespace hearth
