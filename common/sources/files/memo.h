#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/base/error.h"

namespace hearth {

// Remembers the results of costly work, and forgets those used least recently. Thread-safe.
template <typename T>
class Memo {
 public:
  using Pointer = std::shared_ptr<const T>;

  // `weigh` gives what a result counts for against `capacity`.
  Memo(size_t capacity, size_t (*weigh)(const T&)) : capacity_(capacity), weigh_(weigh) {}

  // `compute` returns a StatusOr<T>. Errors are not remembered.
  template <typename Compute>
  StatusOr<Pointer> Get(const std::string& key, Compute compute) {
    std::unique_lock lock(mutex_);
    if (const auto found = index_.find(key); found != index_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return found->second->second;
    }
    lock.unlock();
    HEARTH_ASSIGN_OR_RETURN(T computed, compute());
    Pointer result = std::make_shared<const T>(std::move(computed));
    lock.lock();
    if (!index_.contains(key)) Remember(key, result);
    return result;
  }

 private:
  using Entries = std::list<std::pair<std::string, Pointer>>;

  void Remember(const std::string& key, const Pointer& result) {
    while (!entries_.empty() && weight_ + weigh_(*result) > capacity_) {
      weight_ -= weigh_(*entries_.back().second);
      index_.erase(entries_.back().first);
      entries_.pop_back();
    }
    weight_ += weigh_(*result);
    index_[key] = entries_.emplace(entries_.begin(), key, result);
  }

  const size_t capacity_;
  size_t (*const weigh_)(const T&);
  std::mutex mutex_;
  Entries entries_;
  std::map<std::string, typename Entries::iterator> index_;
  size_t weight_ = 0;
};

}  // namespace hearth
