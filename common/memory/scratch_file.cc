#include "common/memory/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

namespace hearth {
namespace {

std::atomic<int64_t> bytes_of_all = 0;

// Each Append has pages of its own, so that freeing it gives them back.
size_t WholePages(size_t bytes) {
  constexpr size_t kPage = 4096;
  return (bytes + kPage - 1) / kPage * kPage;
}

// Repeats a pread or pwrite until all bytes are done.
template <typename Call, typename Byte>
bool TransferAll(Call call, int file, Byte* data, size_t bytes, int64_t offset) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t step = call(file, data + done, bytes - done, offset + done);
    if (step <= 0) return false;
    done += step;
  }
  return true;
}

}  // namespace

ScratchFile::~ScratchFile() {
  if (file_ >= 0) close(file_);
}

StatusOr<int64_t> ScratchFile::Append(std::span<const std::string_view> parts) {
  size_t bytes = 0;
  for (const std::string_view part : parts) bytes += part.size();
  std::unique_lock lock(mutex_);
  if (file_ < 0) {
    std::string name = folder_ / "hearth-XXXXXX";
    file_ = mkostemp(name.data(), O_CLOEXEC);
    if (file_ < 0) return Failed("write");
    unlink(name.c_str());
  }
  const int64_t start = std::exchange(size_, size_ + WholePages(bytes));
  ++appends_in_use_;
  bytes_of_all += bytes;
  lock.unlock();
  for (int64_t offset = start; const std::string_view part : parts) {
    if (!TransferAll(pwrite, file_, part.data(), part.size(), offset)) {
      const Status failure = Failed("write");
      Free(start, bytes);
      return failure;
    }
    offset += part.size();
  }
  return start;
}

Status ScratchFile::Read(int64_t offset, void* out, size_t bytes) const {
  return TransferAll(pread, file_, static_cast<char*>(out), bytes, offset) ? OkStatus() : Failed("read");
}

void ScratchFile::Free(int64_t offset, size_t bytes) {
  fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, WholePages(bytes));
  bytes_of_all -= bytes;
  // Starting again keeps the file below the largest size allowed, and frees it where holes cannot be made.
  const std::lock_guard lock(mutex_);
  if (--appends_in_use_ == 0 && ftruncate(file_, 0) == 0) size_ = 0;
}

int64_t ScratchFile::BytesOfAll() { return bytes_of_all; }

Status ScratchFile::Damaged() const {
  return SqlError(kSpillFailed, "Data that was moved to {} came back damaged.", folder_.string());
}

Status ScratchFile::Failed(std::string_view doing) const {
  return SqlError(kSpillFailed, "Cannot {} the data that does not fit in memory, in {}: {}.", doing, folder_.string(),
                  std::strerror(errno));
}

}  // namespace hearth
