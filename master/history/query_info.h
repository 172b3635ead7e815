#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

namespace hearth {

// What is remembered of a query: names and numbers, and never a plan, a row or a credential.

struct TaskInfo {
  int64_t worker = 0;
  std::optional<absl::Time> started;
  std::optional<absl::Time> ended;
  bool succeeded = false;
  // Its pieces of work, as last seen. Both stay 0 for a short task.
  int64_t morsels = 0;
  int64_t finished_morsels = 0;
  int64_t rows = 0;
  int64_t shuffled_rows = 0;  // That it read from shuffles.
  // From other workers.
  int64_t shuffled_bytes = 0;
  int64_t broadcast_bytes = 0;
  int64_t source_bytes = 0;
  int64_t spilled_bytes = 0;
};

struct StageInfo {
  int32_t id = 0;
  std::vector<int32_t> inputs;
  std::string_view output;  // A literal: "shuffle", "result" and so on.
  std::vector<TaskInfo> tasks;

  int64_t Total(int64_t TaskInfo::* field) const;
  // The most shuffled rows that one task read, over the mean. 1 is even.
  double Skew() const;
};

// How SQL can refer to a source.
struct TableName {
  std::string sql;  // Quoted where it must be. Empty if the source has no name.
  std::string last_part;
  bool temporary = false;
  bool takes_options = false;

  static TableName Of(const std::vector<std::string>& parts);
  static TableName OfCache(std::string_view dotted_name);
};

// One scan of files or of a database.
struct ScanInfo {
  uint64_t source = 0;  // Equal for sources that give the same rows.
  std::string description;
  std::string location;
  TableName table;
  bool database = false;
  std::string range_column;  // One that a database could be read in ranges of.
  int64_t partitions = 0;
  int64_t files = 0;  // A large one counts once for each piece.
  int64_t bytes = 0;  // As stored.
  int64_t rows = 0;
  absl::Duration time;
};

// A shuffle on columns of one table.
struct ShuffleInfo {
  TableName table;
  std::vector<std::string> keys;
  int64_t sent_bytes = 0;
};

// One graph of stages. A query has one for each cache that it fills, and for each attempt.
struct RunInfo {
  std::optional<int64_t> fills_cache;
  std::vector<StageInfo> stages;
  // The rest is set once it has succeeded.
  std::string plan;
  std::vector<ScanInfo> scans;
  std::vector<ShuffleInfo> shuffles;
  std::vector<int64_t> caches_read;
  std::vector<int64_t> missed_broadcasts;  // The bytes of join sides that only the threshold kept from a broadcast.
};

enum class QueryState : uint8_t { kRunning, kFinished, kFailed, kCancelled };
enum class CacheUse : uint8_t { kNone, kMissed, kFilled, kPartlyHit, kHit };

std::string_view NameOf(QueryState state);
std::string_view NameOf(CacheUse use);

struct QueryInfo {
  int64_t id = 0;
  int64_t session = 0;
  std::string text;  // Empty for a DataFrame.
  // Whether the text may hold a secret. Then it is cut short, and the plans and the error's message are left out.
  bool redacted = false;
  std::string signature;  // Equal for runs of one query, cached or not. Empty if it ran nothing.
  QueryState state = QueryState::kRunning;
  std::string error;
  absl::Time started;
  std::optional<absl::Time> ended;
  int64_t rows = 0;  // Sent to the client.
  bool adaptive = true;
  int64_t broadcast_threshold = 0;
  std::vector<std::string> tables;
  std::vector<std::string> written;  // Locations.
  std::vector<RunInfo> runs;

  absl::Duration elapsed() const;
  int64_t Total(int64_t TaskInfo::* field) const;
  CacheUse cache_use() const;
};

}  // namespace hearth
