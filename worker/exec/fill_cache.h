#pragma once

#include "worker/cache/store.h"
#include "worker/exec/sink.h"

namespace hearth {

// Encodes a task's rows into the store. Nothing is visible there until Finish.
class CacheFillSink : public Sink {
 public:
  // With `ids`, the rows of the morsels' partition i are stored as a partition with the id ids[i].
  static std::unique_ptr<CacheFillSink> Make(CacheStore& store, CacheKey key, Schema schema, CacheOptions options,
                                             std::vector<int32_t> ids = {});
  // After Finish.
  virtual const CacheFillReport& report() const = 0;
};

}  // namespace hearth
