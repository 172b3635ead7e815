#include "worker/exec/held_batch.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "common/column/reshape.h"
#include "common/encoding/batch_codec.h"
#include "common/memory/budget.h"
#include "common/memory/query_scope.h"
#include "common/memory/scratch_file.h"

namespace hearth {

struct HeldBatch::Contents {
  std::shared_ptr<MemoryAccount> account;  // Keeps the query's count between its tasks. May be null.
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

// The batches of one query that are in memory, oldest first.
struct Holdings {
  std::weak_ptr<MemoryAccount> account;
  std::deque<std::weak_ptr<HeldBatch::Contents>> batches;
};

struct Registry {
  std::mutex mutex;
  std::map<uint64_t, Holdings> by_payer;
  size_t until_sweep = 0;
  std::shared_ptr<ScratchFile> file;

  void Sweep() {
    until_sweep = 256;
    for (auto& [payer, held] : by_payer) {
      std::erase_if(held.batches, [](const auto& contents) { return contents.expired(); });
      until_sweep += held.batches.size();
    }
    std::erase_if(by_payer, [](const auto& entry) { return entry.second.batches.empty(); });
  }

  Holdings& Of(const std::shared_ptr<MemoryAccount>& account) {
    return by_payer.try_emplace(account ? account->id() : 0, account).first->second;
  }

  // The oldest batch of the query that holds most. Null if there is none.
  std::shared_ptr<HeldBatch::Contents> TakeNext() {
    while (!by_payer.empty()) {
      const auto greediest = std::ranges::max_element(by_payer, {}, [](const auto& entry) {
        const std::shared_ptr<MemoryAccount> account = entry.second.account.lock();
        return account ? account->bytes() : 0;
      });
      for (auto& batches = greediest->second.batches; !batches.empty();) {
        std::shared_ptr<HeldBatch::Contents> contents = batches.front().lock();
        batches.pop_front();
        if (contents) return contents;
      }
      by_payer.erase(greediest);
    }
    return nullptr;
  }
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
  if (MemoryAccount* account = QueryScope::Current().account) contents_->account = account->shared_from_this();
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.until_sweep-- == 0) registry.Sweep();
  registry.Of(contents_->account).batches.push_back(contents_);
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
  // As in Write, these short-lived bytes are not counted, or a batch would need twice its size of the budget to return.
  const size_t size = contents_->size;
  const auto bytes = std::make_unique_for_overwrite<uint8_t[]>(size);
  HEARTH_RETURN_IF_ERROR(contents_->file->Read(contents_->offset, bytes.get(), size));
  if (bytes_from_disk) *bytes_from_disk += size;
  return DeserializeBatch({reinterpret_cast<const char*>(bytes.get()), size});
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
    const std::shared_ptr<ScratchFile> file = registry.file;
    const std::shared_ptr<HeldBatch::Contents> contents = file ? registry.TakeNext() : nullptr;
    lock.unlock();
    if (!contents) break;
    // Whoever takes it from the registry is the only one to change it, and so may read it unlocked.
    if (const Status written = contents->Write(*contents->batch, file); !written.ok()) {
      lock.lock();
      registry.Of(contents->account).batches.push_front(contents);
      return written;
    }
  }
  return OkStatus();
}

}  // namespace hearth
