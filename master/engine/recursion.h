#pragma once

#include "master/cache/cache_entry.h"
#include "master/engine/engine.h"

namespace hearth {

// Runs the plan of a cache that is in no directory, and keeps its rows on the workers.
using FillOnce = std::function<StatusOr<CacheContentsPtr>(const CacheEntry&)>;

// Runs the recursions in `query`, one step at a time, and makes it read their rows from caches of its own. Each of
// those is added to `query.caches`, and its contents to `snapshots`, which alone keep the rows.
Status RunRecursions(PlanWithCaches& query, std::vector<CacheContentsPtr>& snapshots, const QueryContext& context,
                     const FillOnce& fill);

}  // namespace hearth
