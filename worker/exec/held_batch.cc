#include "worker/exec/held_batch.h"

#include <deque>
#include <mutex>
#include <optional>

#include "common/column/reshape.h"
#include "common/encoding/batch_codec.h"
#include "common/memory/budget.h"
#include "common/memory/scratch_file.h"

namespace hearth {

struct HeldBatch::Contents {
  std::mutex mutex;
  std::optional<Batch> batch;
  std::shared_ptr<ScratchFile> file;  // Set once the batch is gone.
  int64_t offset = 0;
  size_t size = 0;

  Status Write(const Batch& rows, const std::shared_ptr<ScratchFile>& to) {
    const std::string serialized = SerializeBatch(rows);
    const std::string_view parts[] = {serialized};
    HEARTH_ASSIGN_OR_RETURN(offset, to->Append(parts));
    size = serialized.size();
    file = to;
    const std::lock_guard lock(mutex);
    batch.reset();
    return OkStatus();
  }

  ~Contents() {
    if (file) file->Free(offset, size);
  }
};

namespace {

struct Registry {
  std::mutex mutex;
  std::deque<std::weak_ptr<HeldBatch::Contents>> in_memory;
  size_t next_sweep = 0;
  std::shared_ptr<ScratchFile> file;
};

Registry& TheRegistry() {
  static Registry& registry = *new Registry;
  return registry;
}

}  // namespace

HeldBatch::HeldBatch(int32_t partition, const Batch& batch, std::shared_ptr<Contents> contents)
    : partition_(partition), rows_(batch.rows), bytes_(FlatBytes(batch)), contents_(std::move(contents)) {}

HeldBatch::HeldBatch(int32_t partition, Batch batch) : HeldBatch(partition, batch, std::make_shared<Contents>()) {
  contents_->batch = std::move(batch);
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.in_memory.size() >= registry.next_sweep) {
    std::erase_if(registry.in_memory, [](const auto& contents) { return contents.expired(); });
    registry.next_sweep = 2 * registry.in_memory.size() + 256;
  }
  registry.in_memory.push_back(contents_);
}

StatusOr<HeldBatch> HeldBatch::OnDisk(int32_t partition, const Batch& batch) {
  std::unique_lock lock(TheRegistry().mutex);
  const std::shared_ptr<ScratchFile> file = TheRegistry().file;
  lock.unlock();
  auto contents = std::make_shared<Contents>();
  HEARTH_RETURN_IF_ERROR(contents->Write(batch, file));
  return HeldBatch(partition, batch, std::move(contents));
}

bool HeldBatch::on_disk() const {
  const std::lock_guard lock(contents_->mutex);
  return !contents_->batch;
}

HeldBatch HeldBatch::InPartition(int32_t partition) const {
  HeldBatch moved = *this;
  moved.partition_ = partition;
  return moved;
}

StatusOr<Batch> HeldBatch::Load(std::atomic<int64_t>* bytes_from_disk) const {
  if (const std::lock_guard lock(contents_->mutex); contents_->batch) return *contents_->batch;
  const Buffer bytes = Buffer::Allocate(contents_->size);
  HEARTH_RETURN_IF_ERROR(contents_->file->Read(contents_->offset, bytes.data(), bytes.size()));
  if (bytes_from_disk) *bytes_from_disk += bytes.size();
  return DeserializeBatch({bytes.data<char>(), bytes.size()});
}

size_t RowsIn(std::span<const HeldBatch> batches) {
  size_t rows = 0;
  for (const HeldBatch& batch : batches) rows += batch.rows();
  return rows;
}

size_t BytesIn(std::span<const HeldBatch> batches) {
  size_t bytes = 0;
  for (const HeldBatch& batch : batches) bytes += batch.bytes();
  return bytes;
}

StatusOr<Batch> LoadAsOne(std::span<const HeldBatch> batches, std::atomic<int64_t>* bytes_from_disk) {
  std::vector<Batch> loaded;
  for (const HeldBatch& batch : batches) {
    HEARTH_ASSIGN_OR_RETURN(loaded.emplace_back(), batch.Load(bytes_from_disk));
  }
  return Concatenate(loaded);
}

void SetSpillFolder(std::filesystem::path folder) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().file = std::make_shared<ScratchFile>(std::move(folder));
}

Status SpillHeldBatches(int64_t bytes) {
  Registry& registry = TheRegistry();
  // Batches may share their buffers, so writing one need not free anything.
  for (const int64_t goal = MemoryInUse() - bytes; MemoryInUse() > goal;) {
    std::unique_lock lock(registry.mutex);
    if (registry.in_memory.empty() || !registry.file) break;
    const std::shared_ptr<HeldBatch::Contents> contents = registry.in_memory.front().lock();
    const std::shared_ptr<ScratchFile> file = registry.file;
    registry.in_memory.pop_front();
    lock.unlock();
    if (!contents) continue;
    // Whoever takes it from the registry is the only one to change it, and so may read it unlocked.
    if (const Status written = contents->Write(*contents->batch, file); !written.ok()) {
      lock.lock();
      registry.in_memory.push_front(contents);
      return written;
    }
  }
  return OkStatus();
}

}  // namespace hearth
