#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <vector>

#include "common/base/error.h"
#include "common/memory/buffer.h"
#include "common/memory/scratch_file.h"

namespace hearth {

class Residency;

// The bytes of one cached batch, in memory or on disk. Thread-safe.
class Block {
 public:
  Block(std::shared_ptr<Residency> residency, std::vector<Buffer> buffers, bool prefers_memory);
  ~Block();

  // Reads from disk if it must, and then stays in memory if there is room.
  StatusOr<Buffer> Read(size_t index);
  // 0 if the buffer is on disk.
  uintptr_t AddressOf(size_t index);
  int64_t bytes() const { return starts_.back(); }
  int64_t memory_bytes() const { return memory_bytes_; }
  // Whether a read from disk has failed.
  bool damaged() const { return damaged_; }

 private:
  friend class Residency;
  Status MoveToDisk();

  const std::shared_ptr<Residency> residency_;
  const bool prefers_memory_;
  std::vector<int64_t> starts_{0};
  std::atomic<int64_t> memory_bytes_ = 0;
  std::atomic<int64_t> last_used_ = 0;
  std::atomic<bool> damaged_ = false;
  std::mutex mutex_;
  std::vector<Buffer> buffers_;
  std::vector<uint64_t> checksums_;
  int64_t file_offset_ = -1;
};

// Keeps blocks within a memory budget by moving the least recently used to one unnamed file. Thread-safe.
class Residency : public std::enable_shared_from_this<Residency> {
 public:
  Residency(int64_t budget, std::filesystem::path folder) : budget_(budget), file_(std::move(folder)) {}

  StatusOr<std::shared_ptr<Block>> Admit(std::vector<Buffer> buffers, bool prefers_memory);
  Status Evict(int64_t bytes);

 private:
  friend class Block;

  const int64_t budget_;
  ScratchFile file_;
  std::atomic<int64_t> memory_bytes_ = 0;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Block>> blocks_;
};

}  // namespace hearth
