#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"

namespace hearth {

// Spark's StorageLevel. The default is MEMORY_AND_DISK_DESER. Batches that leave memory always go to disk, so only
// `use_memory` and `replication` change what happens.
struct StorageLevel {
  bool use_disk = true;
  bool use_memory = true;
  bool use_off_heap = false;
  bool deserialized = true;
  int replication = 1;

  // By Spark's names, in any case: "MEMORY_AND_DISK_2".
  static StatusOr<StorageLevel> Parse(std::string_view name);
  // As Spark words it: "Disk Memory Deserialized 1x Replicated".
  std::string ToString() const;
  bool operator==(const StorageLevel&) const = default;
};

}  // namespace hearth
