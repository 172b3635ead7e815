#pragma once

#include "common/base/cancellation.h"
#include "worker/cache/store.h"

// Copies cached partitions between workers. Dictionaries are local to a worker, so rows travel decoded, a page at a
// time, and the receiver encodes them anew.
namespace hearth {
class ThreadPool;
namespace proto {
class FetchReply;
class FetchRequest;
class Task;
}  // namespace proto
}  // namespace hearth

namespace hearth::exchange {

class Peers;

// Answers a request that has `cached`.
Status ServeCached(const CacheStore& store, const proto::FetchRequest& request, proto::FetchReply& reply);
// Runs a task that has `cache_copy`. The report lists the partitions in the task's order.
StatusOr<CacheFillReport> CopyCached(const proto::Task& task, CacheStore& store, Peers& peers, ThreadPool& pool,
                                     const Cancellation& cancellation);

}  // namespace hearth::exchange
