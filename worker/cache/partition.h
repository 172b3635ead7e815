#pragma once

#include "common/encoding/encoded_column.h"
#include "worker/cache/block.h"
#include "worker/cache/bounds.h"

namespace hearth {

struct CachedBatch {
  size_t rows = 0;
  std::vector<EncodedPtr> columns;
  std::vector<ColumnBounds> bounds;
  std::vector<uintptr_t> addresses;  // Where each column was first put, as a hint for prefetching.
  std::shared_ptr<Block> block;      // A buffer for each column.
};

// Immutable once it is in the store.
class CachedPartition {
 public:
  int32_t id = 0;
  std::vector<CachedBatch> batches;
  // The size of the dictionaries, which stay in memory. Partitions that share them share this too.
  std::shared_ptr<const int64_t> shared_bytes;
};

}  // namespace hearth
