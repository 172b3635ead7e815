#include <openssl/evp.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>

#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/murmur3.h"
#include "common/functions/text/hex.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kMapNotHashable{"DATATYPE_MISMATCH.HASH_MAP_TYPE", "42K09", ErrorKind::kAnalysis};

uint64_t XxHash64(std::string_view bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

using Hasher = uint64_t (*)(std::string_view bytes, uint64_t seed);

template <typename T>
uint64_t HashNumber(Hasher hasher, T number, uint64_t seed) {
  return hasher({reinterpret_cast<const char*>(&number), sizeof(number)}, seed);
}

bool HashesAsLong(const Type& type) {
  return type.Is(TypeId::kDecimal) || type.Is(TypeId::kLong) || type.Is(TypeId::kDayTimeInterval) ||
         IsAnyTimestamp(type);
}

uint64_t HashInteger(Hasher hasher, Int128 value, const Type& type, uint64_t seed) {
  if (type.Is(TypeId::kCalendarInterval)) {
    const CalendarInterval interval = CalendarInterval::Unpack(value);
    return HashNumber(hasher, interval.months, HashNumber(hasher, interval.micros, seed));
  }
  if (type.precision() > 18) {
    // As Java's BigInteger writes it: in as few bytes as keep the sign, the highest first.
    std::string bytes;
    do {
      bytes.insert(bytes.begin(), static_cast<char>(value));
      value >>= 8;
    } while (value != static_cast<int8_t>(bytes[0]) >> 7);
    return hasher(bytes, seed);
  }
  return HashesAsLong(type) ? HashNumber(hasher, static_cast<int64_t>(value), seed)
                            : HashNumber(hasher, static_cast<int32_t>(value), seed);
}

// Each value is the seed of the next, and a NULL changes nothing.
uint64_t HashValue(Hasher hasher, const Column& column, size_t row, const Type& type, uint64_t seed) {
  if (column.IsNull(row)) return seed;
  if (column.storage == Storage::kInteger) return HashInteger(hasher, column.IntegerAt(row), type, seed);
  if (column.storage == Storage::kText) return hasher(column.TextAt(row), seed);
  if (column.storage == Storage::kReal) {
    const double value =
        column.RealAt(row) == column.RealAt(row) ? column.RealAt(row) + 0.0 : std::numeric_limits<double>::quiet_NaN();
    return type.Is(TypeId::kFloat) ? HashNumber(hasher, static_cast<float>(value), seed)
                                   : HashNumber(hasher, value, seed);
  }
  if (column.storage == Storage::kList) {
    const Elements elements = ElementsAt(column, row);
    for (size_t i = elements.begin; i < elements.end; ++i)
      seed = HashValue(hasher, elements.column, i, type.fields()[0].type, seed);
    return seed;
  }
  for (size_t i = 0; i < type.fields().size(); ++i)
    seed = HashValue(hasher, *column.flat().children[i], column.FlatRow(row), type.fields()[i].type, seed);
  return seed;
}

// As HashValue for each row, with loops of their own for the commonest types.
template <Hasher kHasher>
void HashColumn(const ColumnPtr& column, const Type& type, std::span<uint64_t> hashes) {
  const auto hash_all = [&]<typename T>(T) {
    const ColumnPtr wide = WithWidth(column, sizeof(T));
    FillWith(hashes.data(), hashes.size(), [hashes, in = wide->data.template data<T>()](size_t row) {
      return HashNumber(kHasher, in[row], hashes[row]);
    });
  };
  const bool is_plain = column->storage == Storage::kInteger && type.precision() <= 18 &&
                        !type.Is(TypeId::kCalendarInterval) && !column->may_have_nulls();
  if (is_plain) return HashesAsLong(type) ? hash_all(int64_t{}) : hash_all(int32_t{});
  for (size_t row = 0; row < hashes.size(); ++row) {
    const bool is_text = column->storage == Storage::kText && !column->IsNull(row);
    hashes[row] =
        is_text ? kHasher(column->TextAt(row), hashes[row]) : HashValue(kHasher, *column, row, type, hashes[row]);
  }
}

template <typename Result, Hasher kHasher>
StatusOr<Kernel> HashArguments(const Expr& call, const EvalContext&) {
  return [args = call.args](const KernelInput& input) {
    Array<uint64_t> hashes(input.rows, 42);
    for (size_t i = 0; i < args.size(); ++i) HashColumn<kHasher>(input.args[i], args[i]->type, hashes);
    return ColumnOf(input.rows, {}, [in = hashes.data()](size_t row) { return static_cast<Result>(in[row]); });
  };
}

bool HasMap(const Type& type) {
  return type.Is(TypeId::kMap) ||
         std::any_of(type.fields().begin(), type.fields().end(), [](const Field& field) { return HasMap(field.type); });
}

StatusOr<ExprPtr> BindHash(Call& call) {
  for (const ExprPtr& arg : call.args) {
    if (HasMap(arg->type))
      return SqlError(kMapNotHashable, "`{}` takes no maps, as equal maps may differ in order.", call.name());
  }
  return call.MakeNeverNull(call.name() == "hash" ? TypeId::kInt : TypeId::kLong);
}

// Finding an algorithm takes OpenSSL longer than a short digest does.
struct Digester {
  const char* name = nullptr;
  std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> algorithm{nullptr, EVP_MD_free};
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

StatusOr<std::string_view> Digest(const Row& row, const char* name) {
  auto& [known_name, algorithm, state] = row.State<Digester>();
  if (std::exchange(known_name, name) != name) algorithm.reset(EVP_MD_fetch(nullptr, name, nullptr));
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (!algorithm || !state || !EVP_DigestInit_ex2(state.get(), algorithm.get(), nullptr) ||
      !EVP_DigestUpdate(state.get(), row.Text(0).data(), row.Text(0).size()) ||
      !EVP_DigestFinal_ex(state.get(), digest, &size)) {
    return SqlError(kInternalError, "OpenSSL refused to compute {}.", name);
  }
  return AppendHex({reinterpret_cast<const char*>(digest), size}, kLowerHex, row.scratch());
}

StatusOr<std::string_view> Md5(const Row& row) { return Digest(row, "MD5"); }
StatusOr<std::string_view> Sha1(const Row& row) { return Digest(row, "SHA1"); }

StatusOr<std::optional<std::string_view>> Sha2(const Row& row) {
  const int64_t bits = row.Int(1);
  if (bits == 0 || bits == 256) return Digest(row, "SHA256");
  if (bits != 224 && bits != 384 && bits != 512) return std::nullopt;
  return Digest(row, bits == 224 ? "SHA224" : bits == 384 ? "SHA384" : "SHA512");
}

int64_t Crc32(Bytes input) {
  return static_cast<int64_t>(crc32_z(0, reinterpret_cast<const Bytef*>(input.view.data()), input.view.size()));
}

constexpr Definition kHash = Takes(kAny).Variadic().SeesNulls().BoundBy(BindHash);

constexpr Builtin kFunctions[] = {
    {"hash",
     kHash.ByKernel(HashArguments<int32_t, Murmur3>),
     {"Spark's 32-bit hash of the arguments.", "hash(1)", "-559580957"}},
    {"xxhash64",
     kHash.ByKernel(HashArguments<int64_t, XxHash64>),
     {"Spark's 64-bit hash of the arguments.", "xxhash64(1)", "-6698625589789238999"}},
    {"md5", Takes(kBinary).ByRow<Md5>(), {"The MD5 digest, in hexadecimal.", "left(md5('abc'), 8)", "90015098"}},
    {"sha1 sha", Takes(kBinary).ByRow<Sha1>(), {"The SHA-1 digest.", "left(sha1('abc'), 8)", "a9993e36"}},
    {"sha2",
     Takes(kBinary, kInt).ByRow<Sha2>(),
     {"The SHA-2 digest of 224, 256, 384 or 512 bits.", "left(sha2('abc', 256), 8)", "ba7816bf"}},
    {"crc32", Vectorize<Crc32>(), {"The CRC-32 checksum.", "crc32('abc')", "891568578"}},
};

}  // namespace

Family HashFunctions() { return {"Hashes", kFunctions}; }

}  // namespace hearth
