#pragma once

#include "worker/cache/store.h"
#include "worker/exec/sink.h"

namespace hearth {

// Encodes a task's rows into the store. Nothing is visible there until Finish.
class CacheFillSink : public Sink {
 public:
  // `partitions` are those that the task makes, and exist afterwards even if they get no rows; so does any other that
  // gets some.
  static std::unique_ptr<CacheFillSink> Make(CacheStore& store, CacheKey key, Schema schema, CacheOptions options,
                                             std::vector<int32_t> partitions);
  // After Finish.
  virtual const CacheFillReport& report() const = 0;
};

}  // namespace hearth
