#include "common/sources/parquet/chunk_decoder.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "common/functions/calendar.h"
#include "common/sources/parquet/snappy.h"
#include "parquet/column_page.h"
#include "parquet/column_reader.h"

namespace hearth {
namespace {

using Encoding = parquet::Encoding;
using Physical = parquet::Type;

[[noreturn, gnu::noinline]] void ThrowDamaged() { throw parquet::ParquetException("A page is damaged."); }

void Require(bool condition) {
  if (!condition) ThrowDamaged();
}

template <typename T>
T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Removes the first `size` bytes and returns them.
inline std::string_view TakeBytes(std::string_view& bytes, size_t size) {
  Require(size <= bytes.size());
  const std::string_view front(bytes.data(), size);
  bytes.remove_prefix(size);
  return front;
}

// Parquet's mixture of repeated and bit-packed runs.
class RunDecoder {
 public:
  void Reset(std::string_view bytes, int bits) {
    Require(bits <= 32);
    // Unpacking loads whole words, so it needs the padding of an Array.
    padded_.Clear();
    padded_.Append(bytes.data(), bytes.size());
    rest_ = {padded_.data(), padded_.size()};
    bits_ = bits;
    left_ = 0;
  }

  // Skips `count` values if they are all `value`, in one run.
  bool SkipRepeated(uint32_t value, size_t count) {
    if (left_ == 0) NextRun();
    if (packed_ != nullptr || repeated_ != value || left_ < count) return false;
    left_ -= count;
    return true;
  }

  template <typename T>
  void Read(T* out, size_t count) {
    while (count > 0) {
      if (left_ == 0) NextRun();
      const size_t part = std::min(count, left_);
      if (packed_ != nullptr) {
        Unpack(out, part);
      } else {
        std::fill_n(out, part, repeated_);
      }
      out += part;
      count -= part;
      left_ -= part;
    }
  }

 private:
  void NextRun() {
    uint64_t header = 0;
    for (int shift = 0;; shift += 7) {
      Require(shift < 35);
      const uint8_t byte = TakeBytes(rest_, 1)[0];
      header |= uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80) break;
    }
    left_ = header >> 1;
    if (header & 1) {
      // Some writers cut the last group of eight short.
      const std::string_view bytes = TakeBytes(rest_, std::min(left_ * bits_, rest_.size()));
      left_ = bytes.size() == left_ * bits_ ? left_ * 8 : bytes.size() * 8 / bits_;
      packed_ = bytes.data();
      next_bit_ = 0;
    } else {
      const std::string_view bytes = TakeBytes(rest_, (bits_ + 7) / 8);
      repeated_ = Load<uint64_t>(bytes.data()) & ((uint64_t{1} << 8 * bytes.size()) - 1);
      packed_ = nullptr;
    }
  }

  template <typename T>
  void Unpack(T* __restrict out, size_t count) {
    const size_t bits = bits_;
    const uint64_t mask = (uint64_t{1} << bits) - 1;
    const char* packed = packed_;
    size_t bit = next_bit_, i = 0;
    for (; bits < 8 && i + 8 <= count; i += 8, bit += 8 * bits) {
      uint64_t word = Load<uint64_t>(packed + bit / 8) >> bit % 8;
#pragma GCC unroll 8
      for (size_t j = 0; j < 8; ++j, word >>= bits) out[i + j] = word & mask;
    }
    for (; i < count; ++i, bit += bits) out[i] = Load<uint64_t>(packed + bit / 8) >> bit % 8 & mask;
    next_bit_ = bit;
  }

  Array<char> padded_;
  std::string_view rest_;
  int bits_ = 0;
  size_t left_ = 0;               // In the current run.
  const char* packed_ = nullptr;  // Null in a repeated run.
  size_t next_bit_ = 0;
  uint32_t repeated_ = 0;
};

// Some rows of a page, which stores values only for those that are not NULL.
struct Presence {
  size_t rows = 0;
  size_t values = 0;
  Buffer nulls;

  // Moves each value to its row.
  template <typename T>
  void Spread(T* data) const {
    for (size_t row = rows, left = values; row > left;) {
      --row;
      data[row] = nulls.data()[row] ? T() : data[--left];
    }
  }
};

template <typename T>
ColumnPtr ToColumn(Array<T> values, const Presence& presence) {
  presence.Spread(values.data());
  if (std::is_floating_point_v<T>) return MakeReals(presence.rows, values.Release(), presence.nulls);
  return MakeNarrowIntegers(presence.rows, sizeof(T), values.Release(), presence.nulls);
}

template <typename Stored, typename T = Stored>
ColumnPtr DecodeNumbers(std::string_view& page, const Presence& presence) {
  const std::string_view bytes = TakeBytes(page, presence.values * sizeof(Stored));
  Array<T> values(presence.rows);
  if constexpr (std::is_same_v<Stored, T>) {
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(values.data()));
  } else {
    for (size_t i = 0; i < presence.values; ++i) values[i] = Load<Stored>(bytes.data() + i * sizeof(Stored));
  }
  return ToColumn(std::move(values), presence);
}

ColumnPtr DecodeDecimals(std::string_view& page, size_t width, const Presence& presence) {
  Require(width > 0);
  const char* bytes = TakeBytes(page, presence.values * width).data();
  Array<Int128> values(presence.rows);
  for (size_t i = 0; i < presence.values; ++i) values[i] = LoadBigEndian({bytes + i * width, width});
  return ToColumn(std::move(values), presence);
}

// Nanoseconds within a day, and then its Julian number. Spark lets both wrap around for the farthest years.
ColumnPtr DecodeInt96(std::string_view& page, const Presence& presence) {
  constexpr size_t kWidth = 12;
  constexpr int64_t kJulianEpochDay = 2'440'588;
  const char* bytes = TakeBytes(page, presence.values * kWidth).data();
  Array<int64_t> values(presence.rows);
  for (size_t i = 0; i < presence.values; ++i, bytes += kWidth) {
    const uint64_t days = Load<int32_t>(bytes + sizeof(int64_t)) - kJulianEpochDay;
    values[i] = days * kMicrosPerDay + Load<int64_t>(bytes) / 1000;
  }
  return ToColumn(std::move(values), presence);
}

// Each value comes after four bytes that give its length.
ColumnPtr DecodeText(std::string_view& page, const Presence& presence) {
  constexpr size_t kPrefix = sizeof(uint32_t);
  const uint8_t* nulls = presence.nulls.data();
  Array<Offset> offsets(presence.rows + 1);
  Offset* ends = offsets.data();
  const char* const start = page.data();
  const size_t available = page.size();
  size_t used = 0, total = 0;
  ends[0] = 0;
  for (size_t row = 0; row < presence.rows; ++row) {
    if (nulls == nullptr || !nulls[row]) {
      Require(used + kPrefix <= available);
      const size_t length = Load<uint32_t>(start + used);
      used += kPrefix + length;
      total += length;
    }
    ends[row + 1] = total;
  }
  TakeBytes(page, used);
  Buffer characters = Buffer::Allocate(total);
  char* const out = characters.data<char>();
  for (size_t row = 0, from = 0; row < presence.rows; ++row) {
    if (nulls != nullptr && nulls[row]) continue;
    const size_t length = ends[row + 1] - ends[row];
    from += kPrefix;
    if (length <= Buffer::kPadding && from + Buffer::kPadding <= available) {
      std::memcpy(out + ends[row], start + from, Buffer::kPadding);
    } else {
      std::memcpy(out + ends[row], start + from, length);
    }
    from += length;
  }
  return MakeText(presence.rows, offsets.Release(), std::move(characters), presence.nulls);
}

bool UsesDictionary(Encoding::type encoding) {
  return encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY;
}

class PageDecoder : public ChunkDecoder {
 public:
  PageDecoder(std::unique_ptr<parquet::PageReader> pages, const parquet::ColumnDescriptor& leaf, bool snappy)
      : pages_(std::move(pages)), leaf_(leaf), snappy_(snappy), optional_(leaf.max_definition_level() > 0) {}

  ColumnPtr Read(size_t rows) override {
    Columns parts;
    while (rows > 0) {
      while (page_rows_ == 0) NextPage();
      const Presence presence = ReadPresence(std::min(rows, page_rows_));
      parts.push_back(coded_ ? DecodeCodes(presence) : DecodePlain(presence));
      page_rows_ -= presence.rows;
      rows -= presence.rows;
    }
    return parts.size() == 1 ? parts[0] : Concatenate(parts);
  }

 private:
  void NextPage() {
    page_ = pages_->NextPage();
    Require(page_ != nullptr);
    bytes_ = {reinterpret_cast<const char*>(page_->data()), static_cast<size_t>(page_->size())};
    if (page_->type() != parquet::PageType::DATA_PAGE_V2) Decompress();
    if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
      const size_t entries = static_cast<parquet::DictionaryPage&>(*page_).num_values();
      Require(entries <= bytes_.size());
      dictionary_ = entries > 0 ? DecodePlain({entries, entries}) : nullptr;
      return;
    }
    const auto& data = static_cast<parquet::DataPage&>(*page_);
    levels_.Reset(TakeLevels(), 1);
    coded_ = UsesDictionary(data.encoding());
    Require(data.num_values() >= 0 && (coded_ || data.encoding() == Encoding::PLAIN));
    page_rows_ = data.num_values();
    code_bits_ = coded_ && !bytes_.empty() ? static_cast<uint8_t>(TakeBytes(bytes_, 1)[0]) : 0;
    if (coded_) codes_.Reset(bytes_, code_bits_);
  }

  void Decompress() {
    if (!snappy_ || bytes_.empty()) return;
    Require(DecompressSnappy(bytes_, decompressed_));
    bytes_ = {decompressed_.data(), decompressed_.size()};
  }

  std::string_view TakeLevels() {
    if (page_->type() == parquet::PageType::DATA_PAGE_V2) {
      const auto& page = static_cast<parquet::DataPageV2&>(*page_);
      TakeBytes(bytes_, page.repetition_levels_byte_length());
      const std::string_view levels = TakeBytes(bytes_, page.definition_levels_byte_length());
      if (page.is_compressed()) Decompress();
      return levels;
    }
    if (!optional_) return {};
    Require(static_cast<parquet::DataPageV1&>(*page_).definition_level_encoding() == Encoding::RLE);
    return TakeBytes(bytes_, Load<uint32_t>(TakeBytes(bytes_, sizeof(uint32_t)).data()));
  }

  Presence ReadPresence(size_t rows) {
    if (!optional_ || levels_.SkipRepeated(1, rows)) return {rows, rows};
    Buffer nulls = Buffer::Allocate(rows);
    uint8_t* flags = nulls.data();
    levels_.Read(flags, rows);
    size_t values = rows;
    for (size_t row = 0; row < rows; ++row) values -= flags[row] = flags[row] == 0;
    return {rows, values, values < rows ? std::move(nulls) : Buffer()};
  }

  ColumnPtr DecodePlain(const Presence& presence) {
    switch (leaf_.physical_type()) {
      case Physical::INT32:
        return DecodeNumbers<int32_t>(bytes_, presence);
      case Physical::INT64:
        return DecodeNumbers<int64_t>(bytes_, presence);
      case Physical::INT96:
        return DecodeInt96(bytes_, presence);
      case Physical::FLOAT:
        return DecodeNumbers<float, double>(bytes_, presence);
      case Physical::DOUBLE:
        return DecodeNumbers<double>(bytes_, presence);
      case Physical::FIXED_LEN_BYTE_ARRAY:
        return DecodeDecimals(bytes_, leaf_.type_length(), presence);
      default:
        return DecodeText(bytes_, presence);
    }
  }

  template <typename T>
  ColumnPtr ReadCodes(const Presence& presence) {
    Array<T> codes(presence.rows);
    codes_.Read(codes.data(), presence.values);
    return ToColumn(std::move(codes), presence);
  }

  ColumnPtr DecodeCodes(const Presence& presence) {
    if (dictionary_ == nullptr) {
      Require(presence.values == 0);
      return DecodePlain(presence);
    }
    const ColumnPtr codes = code_bits_ < 8 ? ReadCodes<int8_t>(presence) : ReadCodes<int32_t>(presence);
    Require(codes->range.min >= 0 && codes->range.max < dictionary_->size);
    return MakeDictionary(dictionary_, codes);
  }

  const std::unique_ptr<parquet::PageReader> pages_;
  const parquet::ColumnDescriptor& leaf_;
  const bool snappy_;
  const bool optional_;
  ColumnPtr dictionary_;
  std::shared_ptr<parquet::Page> page_;
  Array<char> decompressed_;
  std::string_view bytes_;  // What is left of the page.
  size_t page_rows_ = 0;
  bool coded_ = false;
  int code_bits_ = 0;
  RunDecoder levels_;
  RunDecoder codes_;
};

}  // namespace

bool ChunkDecoder::Supports(const parquet::ColumnChunkMetaData& chunk) {
  const auto& encodings = chunk.encodings();
  // Writers name BIT_PACKED for the levels that a flat column does not have, and old ones also used it for the others.
  const bool packed_levels = !std::ranges::contains(encodings, Encoding::RLE);
  return std::ranges::all_of(encodings, [&](Encoding::type encoding) {
    return UsesDictionary(encoding) || encoding == Encoding::PLAIN || encoding == Encoding::RLE ||
           (encoding == Encoding::BIT_PACKED && !packed_levels);
  });
}

std::unique_ptr<ChunkDecoder> ChunkDecoder::Open(std::unique_ptr<parquet::PageReader> pages,
                                                 const parquet::ColumnDescriptor& leaf, bool snappy) {
  return std::make_unique<PageDecoder>(std::move(pages), leaf, snappy);
}

}  // namespace hearth
