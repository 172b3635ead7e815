#pragma once

#include "common/sources/source.h"

namespace hearth {

enum class SaveMode : uint8_t { kErrorIfExists, kIgnore, kAppend, kOverwrite };

struct WriteRequest {
  SourceSpec target;  // Its schema is that of the rows, partition columns included.
  SaveMode mode = SaveMode::kErrorIfExists;
  // An overwrite replaces only the folders below these partition values.
  std::vector<std::pair<std::string, Value>> static_partition;

  // For files that a new definition of a table goes with. `record_table(true)` stores that just before they take
  // effect, and `record_table(false)` takes it back if they cannot. After a crash, the write is finished if the catalog
  // has a table that was created at `table_micros`.
  int64_t table_micros = 0;
  std::function<Status(bool)> record_table;
};

// What the master tells the workers about a write.
struct WriteJob {
  std::string format;
  std::string payload;  // May hold credentials, so it is never shown.
  Schema schema;
};

// A write in progress, on the master. Readers see none of it until Commit, and destroying it uncommitted undoes it.
class PendingWrite {
 public:
  virtual ~PendingWrite() = default;
  virtual const WriteJob& job() const = 0;
  // As Source::Locations.
  virtual std::vector<std::string> Locations() const = 0;
  // False if a failed attempt's rows cannot be told from the next one's, so that the write must fail instead.
  virtual bool retriable() const = 0;
  // Publishes exactly what `receipts` stand for.
  virtual Status Commit(const std::vector<std::string>& receipts) = 0;
};

// Null if the mode says to leave existing data alone.
StatusOr<std::unique_ptr<PendingWrite>> BeginWrite(const WriteRequest& request, const SourceContext& context);

// Writes one partition's rows, on a worker. Used by one thread at a time.
class PartitionWriter {
 public:
  virtual ~PartitionWriter() = default;
  virtual Status Write(const Batch& batch) = 0;
  // Returns a receipt for the master.
  virtual StatusOr<std::string> Finish() = 0;
};

StatusOr<std::unique_ptr<PartitionWriter>> OpenPartitionWriter(const WriteJob& job, int32_t partition,
                                                               const EvalContext& context);

}  // namespace hearth
