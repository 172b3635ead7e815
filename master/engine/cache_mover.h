#pragma once

#include "master/cache/cache_entry.h"
#include "master/engine/cluster.h"

namespace hearth {

// The workers of `members` that are not draining.
WorkerIds Staying(const Members& members);

// Where each part belongs among `workers`. That depends on them alone and not on how they came to be, so a cache ends
// up as a new one would be filled, and caches on one key end up together.
WorkerIds HomesOfParts(const CacheContents& contents, const WorkerIds& workers);

// Puts each part on its home and, as far as the storage level asks, on the next of `members` that stay. The result has
// no other copies. Parts that none of `members` has are left as they are. Fails if a receiver starts to drain.
StatusOr<CacheContents> MoveParts(Cluster& cluster, const Members& members, const CacheEntry& entry,
                                  CacheContents contents, const WorkerIds& homes, const Cancellation& cancellation);

}  // namespace hearth
