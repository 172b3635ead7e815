#pragma once

#include "common/sources/files/file_format.h"

namespace hearth {

// What the master tells the workers about a scan of files.

// Where one column of the scan's batches comes from.
struct ScanColumn {
  enum Origin : uint8_t { kFile, kPartition, kMetadata };
  Origin origin = kFile;
  int index = 0;  // Among FileScan::fields, or among a piece's partition values.
};

struct ScanPiece {
  FilePiece piece;
  std::vector<Value> partition_values;

  int64_t bytes() const { return piece.end - piece.begin; }
};

Field MetadataField();
std::string PackScanJob(const FileScan& scan, std::span<const ScanColumn> columns);
std::string PackSplit(std::span<const ScanPiece> pieces);
int64_t PiecesIn(const Split& split);
// As URIs.
std::vector<std::string> FilesIn(const Split& split);

}  // namespace hearth
