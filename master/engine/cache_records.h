#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "master/cache/storage_level.h"

namespace hearth {

struct CacheEntry;
class Cluster;
class Sqlite;

// What it takes to cache a catalog table in the same way again.
struct CacheOrigin {
  std::vector<std::string> table;
  std::map<std::string, std::string> settings;  // With no secrets.
};

// Stores where the rows of cached catalog tables are, so that the next master can adopt them. A record is gone before
// anyone can know that its rows are stale. Does nothing until it is opened. Thread-safe.
class CacheRecords {
 public:
  // Marks a table as cached, which makes its caller Track it. Called on several threads at once.
  using Recache =
      std::function<StatusOr<std::shared_ptr<CacheEntry>>(const CacheOrigin&, const std::string& name, StorageLevel)>;

  explicit CacheRecords(Cluster& cluster);
  ~CacheRecords();

  // Adopts what the file describes. Call it before workers can register.
  Status Open(const std::string& path, const Recache& recache);
  void Track(const std::shared_ptr<CacheEntry>& entry, CacheOrigin origin);
  // Until the result is destroyed, caches that read from these locations have no record. For a write, which a crash
  // could otherwise part from the refresh that follows it.
  std::shared_ptr<void> Suspend(std::vector<std::string> locations);

 private:
  struct Tracked {
    std::weak_ptr<CacheEntry> entry;
    CacheOrigin origin;
    bool stored = false;
  };

  // These need the mutex.
  void Store(int64_t cache);
  void StoreReadersOf(const std::vector<std::string>& locations);

  Cluster& cluster_;
  std::mutex mutex_;
  std::unique_ptr<Sqlite> file_;
  bool failed_ = false;
  std::map<int64_t, Tracked> tracked_;
  std::multiset<std::string> suspended_;
};

}  // namespace hearth
