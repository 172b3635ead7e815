#pragma once

#include "common/column/column.h"

namespace parquet {
class ColumnChunkMetaData;
class ColumnDescriptor;
class PageReader;
}  // namespace parquet

namespace hearth {

// Decodes one direct column of one row group from its pages, without Arrow's arrays in between. Text keeps its
// dictionary, which all batches share. Damaged pages throw parquet::ParquetException, as in the library.
class ChunkDecoder {
 public:
  // Whether all the chunk's encodings are known here.
  static bool Supports(const parquet::ColumnChunkMetaData& chunk);
  // With `snappy`, the pages arrive still compressed.
  static std::unique_ptr<ChunkDecoder> Open(std::unique_ptr<parquet::PageReader> pages,
                                            const parquet::ColumnDescriptor& leaf, bool snappy);

  virtual ~ChunkDecoder() = default;
  // The next `rows` rows.
  virtual ColumnPtr Read(size_t rows) = 0;
};

// A two's complement number of 1 to 16 bytes.
inline Int128 LoadBigEndian(std::string_view bytes) {
  Int128 value = static_cast<int8_t>(bytes[0]);
  for (const char byte : bytes.substr(1)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

}  // namespace hearth
