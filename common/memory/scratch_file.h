#pragma once

#include <filesystem>
#include <mutex>
#include <span>
#include <string_view>

#include "common/base/error.h"

namespace hearth {

inline constexpr ErrorClass kSpillFailed{"SPILL_FAILED", "58030", ErrorKind::kExecution};

// Disk space for what does not fit in memory. The file has no name, so it never outlasts the process. Thread-safe.
class ScratchFile {
 public:
  explicit ScratchFile(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ~ScratchFile();

  // Writes the parts end to end, and returns where the first begins.
  StatusOr<int64_t> Append(std::span<const std::string_view> parts);
  Status Read(int64_t offset, void* out, size_t bytes) const;
  // Gives back the space of one Append.
  void Free(int64_t offset, size_t bytes);
  // In use in the whole process.
  static int64_t BytesOfAll();
  // The error for bytes that came back changed.
  Status Damaged() const;

 private:
  Status Failed(std::string_view doing) const;

  const std::filesystem::path folder_;
  std::mutex mutex_;
  int file_ = -1;
  int64_t size_ = 0;
  int64_t appends_in_use_ = 0;
};

}  // namespace hearth
