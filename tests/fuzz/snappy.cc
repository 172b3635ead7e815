// Our Snappy decoder must agree with the library's.

#include "common/sources/parquet/snappy.h"

#include "arrow/util/compression.h"
#include "tests/fuzz/fuzz.h"

void hearth::Fuzz(std::string_view input) {
  constexpr size_t kMostGrowth = 32;
  static const auto library = *arrow::util::Codec::Create(arrow::Compression::SNAPPY);
  std::string expected(input.size() * kMostGrowth + 1, '\0');
  const auto size = library->Decompress(input.size(), reinterpret_cast<const uint8_t*>(input.data()), expected.size(),
                                        reinterpret_cast<uint8_t*>(expected.data()));
  Array<char> actual;
  CHECK(DecompressSnappy(input, actual) == size.ok());
  CHECK(!size.ok() || std::string_view(actual.data(), actual.size()) == expected.substr(0, *size));
}
