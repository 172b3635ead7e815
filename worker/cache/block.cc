#include "worker/cache/block.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "common/column/hash.h"

namespace hearth {
namespace {

constexpr ErrorClass kCacheDiskFailed{"CACHE_DISK_FAILED", "58030", ErrorKind::kExecution};

int64_t Now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

uint64_t ChecksumOf(const Buffer& buffer) { return HashText({buffer.data<char>(), buffer.size()}); }

// Repeats a pread or pwrite until the whole buffer is done.
template <typename Call>
bool TransferAll(Call call, int file, const Buffer& buffer, int64_t offset) {
  for (size_t done = 0; done < buffer.size();) {
    const ssize_t step = call(file, buffer.data() + done, buffer.size() - done, offset + done);
    if (step <= 0) return false;
    done += step;
  }
  return true;
}

}  // namespace

Block::Block(std::shared_ptr<Residency> residency, std::vector<Buffer> buffers, bool prefers_memory)
    : residency_(std::move(residency)),
      prefers_memory_(prefers_memory),
      last_used_(Now()),
      buffers_(std::move(buffers)) {
  for (const Buffer& buffer : buffers_) starts_.push_back(starts_.back() + buffer.size());
  residency_->memory_bytes_ += memory_bytes_ = bytes();
}

Block::~Block() {
  residency_->memory_bytes_ -= memory_bytes_;
  if (file_offset_ >= 0)
    fallocate(residency_->file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, file_offset_, bytes());
}

StatusOr<Buffer> Block::Read(size_t index) {
  last_used_.store(Now(), std::memory_order_relaxed);
  std::unique_lock lock(mutex_);
  if (buffers_[index]) return buffers_[index];
  // Allocating may evict, which takes the lock.
  lock.unlock();
  const Buffer buffer = Buffer::Allocate(starts_[index + 1] - starts_[index]);
  if (!TransferAll(pread, residency_->file_, buffer, file_offset_ + starts_[index]))
    return residency_->DiskError("read");
  if (ChecksumOf(buffer) != checksums_[index]) {
    return SqlError(kCacheDiskFailed, "Cached data in {} is damaged. Cache the table again.",
                    residency_->folder_.string());
  }
  lock.lock();
  if (prefers_memory_ && !buffers_[index] && residency_->memory_bytes_ + buffer.size() < residency_->budget_ / 8 * 7) {
    buffers_[index] = buffer;
    memory_bytes_ += buffer.size();
    residency_->memory_bytes_ += buffer.size();
  }
  return buffer;
}

Status Block::MoveToDisk() {
  const std::lock_guard lock(mutex_);
  if (file_offset_ < 0) {
    HEARTH_ASSIGN_OR_RETURN(const int64_t offset, residency_->ReserveFileSpace(bytes()));
    checksums_.clear();
    for (size_t i = 0; i < buffers_.size(); ++i) {
      if (!TransferAll(pwrite, residency_->file_, buffers_[i], offset + starts_[i]))
        return residency_->DiskError("write");
      checksums_.push_back(ChecksumOf(buffers_[i]));
    }
    file_offset_ = offset;
  }
  std::ranges::fill(buffers_, Buffer());
  residency_->memory_bytes_ -= memory_bytes_.exchange(0);
  return OkStatus();
}

Residency::~Residency() {
  if (file_ >= 0) close(file_);
}

StatusOr<std::shared_ptr<Block>> Residency::Admit(std::vector<Buffer> buffers, bool prefers_memory) {
  auto block = std::make_shared<Block>(shared_from_this(), std::move(buffers), prefers_memory);
  if (!prefers_memory) {
    HEARTH_RETURN_IF_ERROR(block->MoveToDisk());
    return block;
  }
  {
    const std::lock_guard lock(mutex_);
    if (blocks_.size() == blocks_.capacity()) {
      std::erase_if(blocks_, [](const auto& known) { return known.expired(); });
      blocks_.reserve(2 * blocks_.size());
    }
    blocks_.push_back(block);
  }
  // Going well below the budget spreads the cost of ranking the blocks over many of them.
  if (memory_bytes_ > budget_) HEARTH_RETURN_IF_ERROR(Evict(memory_bytes_ - budget_ + budget_ / 16));
  return block;
}

Status Residency::Evict(int64_t bytes) {
  std::vector<std::pair<int64_t, std::shared_ptr<Block>>> by_age;
  {
    const std::lock_guard lock(mutex_);
    for (const std::weak_ptr<Block>& known : blocks_) {
      if (auto block = known.lock(); block && block->memory_bytes() > 0) by_age.emplace_back(block->last_used_, block);
    }
  }
  std::ranges::sort(by_age);
  for (size_t i = 0; i < by_age.size() && bytes > 0; ++i) {
    bytes -= by_age[i].second->memory_bytes();
    HEARTH_RETURN_IF_ERROR(by_age[i].second->MoveToDisk());
  }
  return OkStatus();
}

StatusOr<int64_t> Residency::ReserveFileSpace(int64_t bytes) {
  // Blocks start on pages of their own, so that freeing one gives its pages back.
  constexpr int64_t kPage = 4096;
  const std::lock_guard lock(mutex_);
  if (file_ < 0) {
    std::string name = folder_ / "hearth-cache-XXXXXX";
    file_ = mkostemp(name.data(), O_CLOEXEC);
    if (file_ < 0) return DiskError("write");
    unlink(name.c_str());
  }
  return std::exchange(file_size_, file_size_ + (bytes + kPage - 1) / kPage * kPage);
}

Status Residency::DiskError(std::string_view doing) const {
  return SqlError(kCacheDiskFailed, "Cannot {} cached data in {}: {}.", doing, folder_.string(), std::strerror(errno));
}

}  // namespace hearth
