#pragma once

#include <map>
#include <optional>

#include "common/expr/function.h"
#include "common/sources/split.h"
#include "common/types/statistics.h"

namespace hearth {

struct Settings;

// Keys are in lower case.
using Options = std::map<std::string, std::string, std::less<>>;

// Data as a user names it, to read or to write.
struct SourceSpec {
  std::string format;  // "parquet", "csv", "jdbc" and so on, in lower case.
  Options options;
  std::vector<std::string> paths;
  std::optional<Schema> schema;  // Inferred if absent.
  std::vector<std::string> partition_columns;
  std::vector<std::string> predicates;  // For a database: one partition each.
};

struct SourceContext {
  const Settings& settings;
  const EvalContext& eval;
  int cores = 1;  // In the whole cluster.
};

struct ScanRequest {
  std::vector<int> fields;  // Positions in the source's schema. May be empty.
  Attributes output;        // One for each of `fields`.
  // Over `output`. The engine applies them again, so a source may return any superset of the rows that pass.
  Exprs filters;
  // Only so many rows that pass all the filters are needed.
  std::optional<int64_t> limit;
};

struct PlannedScan {
  ScanJob job;
  Exprs pushed_filters;  // Those that the source makes use of.
  // Equal between two scans only if the data is the same. Absent where that cannot be known, as for a database.
  std::optional<std::string> version;
};

// A table outside Hearth, on the master. Its schema is fixed, and its data is looked at anew by each scan. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;
  virtual const Schema& schema() const = 0;
  // Equal for sources that give the same rows. Credentials appear only as a digest.
  virtual std::string Identity() const = 0;
  // For EXPLAIN, with no secrets: "parquet [/data/sales]".
  virtual std::string Describe() const = 0;
  // Where the data lives: absolute paths, or a server, database and table. A write to one of these, or above or below
  // it in the sense of '/', makes caches of this source stale.
  virtual std::vector<std::string> Locations() const = 0;
  // Cheap enough to ask for every query.
  virtual Statistics EstimateStatistics() const = 0;
  virtual StatusOr<PlannedScan> PlanScan(const ScanRequest& request, const SourceContext& context) const = 0;
  // Those of its columns whose values are in the names of folders.
  virtual std::vector<std::string> partition_columns() const { return {}; }
  // The size of its files as they are now, or else an estimate.
  virtual StatusOr<int64_t> StoredBytes() const { return EstimateStatistics().bytes.value_or(0); }
  // The same source with Spark's `_metadata` struct as one more column, the last. Null if it has none.
  virtual std::shared_ptr<const Source> WithMetadataColumn() const { return nullptr; }
};
using SourcePtr = std::shared_ptr<const Source>;

// Finds the data and its schema, and reads no more than that takes.
StatusOr<SourcePtr> OpenSource(const SourceSpec& spec, const SourceContext& context);

// One BIGINT column, "id". With no `partitions` there is one for each core.
StatusOr<SourcePtr> OpenRange(int64_t start, int64_t end, int64_t step, std::optional<int> partitions);

}  // namespace hearth
