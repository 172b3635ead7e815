#include "worker/cache/block.h"

#include <algorithm>
#include <chrono>

#include "common/base/lost_rows.h"
#include "common/column/hash.h"
#include "common/memory/lasting.h"

namespace hearth {
namespace {

int64_t Now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

uint64_t ChecksumOf(const Buffer& buffer) { return HashText({buffer.data<char>(), buffer.size()}); }

// The same bytes in one lasting allocation.
std::vector<Buffer> Together(const std::vector<Buffer>& buffers) {
  constexpr size_t kAlignment = 64;
  const auto aligned = [](const Buffer& buffer) { return (buffer.size() + kAlignment - 1) / kAlignment * kAlignment; };
  size_t total = 0;
  for (const Buffer& buffer : buffers) total += aligned(buffer);
  const Buffer all = AllocateLasting(total);
  std::vector<Buffer> slices;
  for (size_t offset = 0; const Buffer& buffer : buffers) {
    std::memcpy(slices.emplace_back(all.Slice(offset, buffer.size())).data(), buffer.data(), buffer.size());
    offset += aligned(buffer);
  }
  return slices;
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
  if (file_offset_ >= 0) residency_->file_.Free(file_offset_, bytes());
}

StatusOr<Buffer> Block::Read(size_t index) {
  last_used_.store(Now(), std::memory_order_relaxed);
  std::unique_lock lock(mutex_);
  if (buffers_[index]) return buffers_[index];
  // Allocating may evict, which takes the lock.
  lock.unlock();
  const Buffer buffer = Buffer::Allocate(starts_[index + 1] - starts_[index]);
  Status read = residency_->file_.Read(file_offset_ + starts_[index], buffer.data(), buffer.size());
  if (read.ok() && ChecksumOf(buffer) != checksums_[index]) read = residency_->file_.Damaged();
  if (!read.ok()) {
    damaged_ = true;
    return SqlError(kCachedRowsLost, "{}", DetailsOf(read).message);
  }
  lock.lock();
  if (prefers_memory_ && !buffers_[index] && residency_->memory_bytes_ + buffer.size() < residency_->budget_ / 8 * 7) {
    buffers_[index] = buffer;
    memory_bytes_ += buffer.size();
    residency_->memory_bytes_ += buffer.size();
  }
  return buffer;
}

uintptr_t Block::AddressOf(size_t index) {
  const std::lock_guard lock(mutex_);
  return reinterpret_cast<uintptr_t>(buffers_[index].data());
}

Status Block::MoveToDisk() {
  const std::lock_guard lock(mutex_);
  if (file_offset_ < 0) {
    std::vector<std::string_view> parts;
    checksums_.clear();
    for (const Buffer& buffer : buffers_) {
      parts.emplace_back(buffer.data<char>(), buffer.size());
      checksums_.push_back(ChecksumOf(buffer));
    }
    HEARTH_ASSIGN_OR_RETURN(file_offset_, residency_->file_.Append(parts));
  }
  std::ranges::fill(buffers_, Buffer());
  residency_->memory_bytes_ -= memory_bytes_.exchange(0);
  return OkStatus();
}

StatusOr<std::shared_ptr<Block>> Residency::Admit(std::vector<Buffer> buffers, bool prefers_memory) {
  auto block =
      std::make_shared<Block>(shared_from_this(), prefers_memory ? Together(buffers) : buffers, prefers_memory);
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

}  // namespace hearth
