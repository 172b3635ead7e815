#pragma once

#include "common/base/cancellation.h"

namespace hearth {

class CacheStore;
class ThreadPool;
struct MorselCount;
namespace exchange {
class Exchange;
}
namespace proto {
class Task;
class TaskReply;
}  // namespace proto

// What a worker's tasks share.
struct TaskResources {
  ThreadPool& pool;
  CacheStore& caches;
  exchange::Exchange& exchange;
};

// Fetches a task's inputs, runs its fragment and delivers its output. Blocks.
Status RunTask(const proto::Task& task, const TaskResources& resources, const Cancellation& cancellation,
               MorselCount& morsels, proto::TaskReply& reply);

}  // namespace hearth
