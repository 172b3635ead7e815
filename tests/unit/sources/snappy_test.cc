#include "common/sources/parquet/snappy.h"

#include <random>

#include "arrow/util/compression.h"
#include "gtest/gtest.h"

namespace hearth {
namespace {

// Fresh bytes and repeats of earlier ones, of up to `scale` in length and distance.
std::string RepetitiveBytes(size_t size, size_t scale, std::mt19937& random) {
  std::string bytes = "x";
  while (bytes.size() < size) {
    const size_t distance = random() % std::min(scale, bytes.size()) + 1;
    const bool fresh = random() % 3 == 0;
    for (size_t left = random() % std::min<size_t>(scale, 300) + 1; left > 0; --left) {
      bytes += fresh ? static_cast<char>(random()) : bytes[bytes.size() - distance];
    }
  }
  return bytes.substr(0, size);
}

class SnappyTest : public testing::Test {
 protected:
  static const uint8_t* BytesOf(const std::string& text) { return reinterpret_cast<const uint8_t*>(text.data()); }

  std::string Compress(const std::string& raw) {
    std::string out(codec_->MaxCompressedLen(raw.size(), BytesOf(raw)), '\0');
    out.resize(*codec_->Compress(raw.size(), BytesOf(raw), out.size(), reinterpret_cast<uint8_t*>(out.data())));
    return out;
  }

  std::optional<std::string> ByLibrary(const std::string& compressed) {
    std::string out(1 << 16, '\0');
    const auto size =
        codec_->Decompress(compressed.size(), BytesOf(compressed), out.size(), reinterpret_cast<uint8_t*>(out.data()));
    return size.ok() ? std::optional(out.substr(0, *size)) : std::nullopt;
  }

  static std::optional<std::string> ByUs(const std::string& compressed) {
    Array<char> out;
    return DecompressSnappy(compressed, out) ? std::optional(std::string(out.begin(), out.end())) : std::nullopt;
  }

  std::unique_ptr<arrow::util::Codec> codec_ = *arrow::util::Codec::Create(arrow::Compression::SNAPPY);
  std::mt19937 random_{1};
};

TEST_F(SnappyTest, RestoresWhatTheLibraryCompressed) {
  for (const size_t size : {0, 1, 40, 1100, 200'000}) {
    for (const size_t scale : {2, 9, 40, 70'000}) {
      const std::string raw = RepetitiveBytes(size, scale, random_);
      EXPECT_EQ(ByUs(Compress(raw)), raw) << size << " bytes at the scale " << scale;
    }
  }
}

TEST_F(SnappyTest, AgreesWithTheLibraryOnDamagedInput) {
  const std::string intact = Compress(RepetitiveBytes(4000, 30, random_));
  for (size_t position = 0; position < intact.size(); ++position) {
    std::string damaged = intact;
    damaged[position] = static_cast<char>(random_());
    EXPECT_EQ(ByUs(damaged), ByLibrary(damaged)) << position;
    EXPECT_EQ(ByUs(intact.substr(0, position)), std::nullopt) << position;
  }
}

}  // namespace
}  // namespace hearth
