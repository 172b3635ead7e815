#pragma once

#include <atomic>
#include <filesystem>

#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth {

// Rows of one partition that wait to be used, and move to disk if memory runs short meanwhile. Copies share them.
// Thread-safe.
class HeldBatch {
 public:
  HeldBatch(int32_t partition, Batch batch);
  // Needs a spill folder.
  static StatusOr<HeldBatch> OnDisk(int32_t partition, const Batch& batch);

  int32_t partition() const { return partition_; }
  size_t rows() const { return rows_; }
  size_t bytes() const { return bytes_; }
  bool on_disk() const;
  // Adds to `bytes_from_disk`, if given.
  StatusOr<Batch> Load(std::atomic<int64_t>* bytes_from_disk = nullptr) const;
  HeldBatch InPartition(int32_t partition) const;

  struct Contents;

 private:
  HeldBatch(int32_t partition, const Batch& batch, std::shared_ptr<Contents> contents);

  int32_t partition_;
  size_t rows_;
  size_t bytes_;
  std::shared_ptr<Contents> contents_;
};
using HeldBatches = std::vector<HeldBatch>;

size_t RowsIn(std::span<const HeldBatch> batches);
size_t BytesIn(std::span<const HeldBatch> batches);
// There must be a batch.
StatusOr<Batch> LoadAsOne(std::span<const HeldBatch> batches, std::atomic<int64_t>* bytes_from_disk = nullptr);

// These concern all held batches of the process.
void SetSpillFolder(std::filesystem::path folder);
// Moves about so many bytes to disk: those of the query that holds most, and its oldest first.
Status SpillHeldBatches(int64_t bytes);

}  // namespace hearth
