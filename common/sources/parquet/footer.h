#pragma once

#include "common/sources/files/file_format.h"
#include "parquet/file_reader.h"

namespace hearth {

// The end of a Parquet file, in our terms. Immutable.
struct ParquetFooter {
  struct Column {
    std::vector<int> leaves;
    bool direct = false;  // It is flat, and of a type that ChunkDecoder knows.
    Status unreadable;    // If it has a type that Spark lacks.
  };

  std::shared_ptr<parquet::FileMetaData> metadata;
  Schema schema;
  std::vector<Column> columns;  // One for each field.
};
using ParquetFooterPtr = std::shared_ptr<const ParquetFooter>;

// Remembered for as long as the file keeps its size and time.
StatusOr<ParquetFooterPtr> ReadParquetFooter(const FileInfo& file, const FileStore& store);

// `streaming` reads columns bit by bit rather than whole.
parquet::ReaderProperties ReadingProperties(bool streaming);

int64_t StartOf(const parquet::ColumnChunkMetaData& chunk);
// Where a row group begins in its file, and how long it is.
std::pair<int64_t, int64_t> ExtentOf(const parquet::RowGroupMetaData& group);

// For a direct column.
ValueBounds BoundsOf(const parquet::ColumnChunkMetaData& chunk, const Type& type);

StatusOr<Statistics> EstimateParquet(std::span<const FileInfo> files, const FileLayout& layout);

}  // namespace hearth
