#include "worker/exchange/cache_copy.h"

#include "common/encoding/batch_codec.h"
#include "common/wire/wire.h"
#include "proto/cluster.pb.h"
#include "worker/cache/partition.h"
#include "worker/exchange/fetcher.h"
#include "worker/exec/fill_cache.h"
#include "worker/exec/thread_pool.h"

namespace hearth::exchange {
namespace {

StatusOr<Batch> Decode(const CachedBatch& cached) {
  Batch batch{.rows = cached.rows};
  for (size_t field = 0; field < cached.columns.size(); ++field) {
    HEARTH_ASSIGN_OR_RETURN(Buffer bytes, cached.block->Read(field));
    batch.columns.push_back(cached.columns[field]->Decode({std::move(bytes)}, Selection(cached.rows)));
  }
  return batch;
}

// Feeds a sink, to which each partition is known by its position in the task, and each batch is a morsel.
class Copier {
 public:
  Copier(const proto::Task& task, Sink& sink, Peers& peers, ThreadPool& pool)
      : task_(task), sink_(sink), pool_(pool), received_(task.cache_copy().partitions_size()), fetcher_(peers) {}

  Status Run(const Cancellation& cancellation) {
    for (int i = 0; i < pool_.threads(); ++i) StartNextPartition();
    HEARTH_RETURN_IF_ERROR(fetcher_.Finish(cancellation));
    return sink_.Finish();
  }

 private:
  void StartNextPartition() {
    if (started_ == received_.size()) return;
    const int32_t position = started_++;
    const proto::Task::CacheCopy::Partition& partition = task_.cache_copy().partitions(position);
    proto::FetchRequest request;
    request.set_instance(partition.source().instance());
    *request.mutable_cached()->mutable_key() = task_.cache_fill().key();
    request.mutable_cached()->set_slot(partition.slot());
    fetcher_.Add(partition.source().address(), std::move(request),
                 [this, position](const proto::FetchReply& page) { return Receive(position, page); });
  }

  Status Receive(int32_t position, const proto::FetchReply& page) {
    if (page.next_cursor() == 0) StartNextPartition();
    const size_t first = std::exchange(received_[position], received_[position] + page.pieces_size());
    return pool_.ForEach(page.pieces_size(), [&](size_t i, int lane) -> Status {
      HEARTH_ASSIGN_OR_RETURN(Batch batch, DeserializeBatch(page.pieces(i).batch()));
      HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<MorselWriter> writer, sink_.Open({first + i, {position}, lane}));
      HEARTH_RETURN_IF_ERROR(writer->Write(std::move(batch)).status());
      return writer->Close();
    });
  }

  const proto::Task& task_;
  Sink& sink_;
  ThreadPool& pool_;
  std::vector<size_t> received_;  // Batches, of each partition.
  size_t started_ = 0;
  Fetcher fetcher_;
};

}  // namespace

Status ServeCached(const CacheStore& store, const proto::FetchRequest& request, proto::FetchReply& reply) {
  const proto::CacheKey& key = request.cached().key();
  HEARTH_ASSIGN_OR_RETURN(const auto partition, store.Find({key.generation()}, request.cached().slot()));
  size_t next = request.cursor();
  for (size_t bytes = 0; next < partition->batches.size() && bytes < kPageBytes; ++next) {
    HEARTH_ASSIGN_OR_RETURN(const Batch batch, Decode(partition->batches[next]));
    proto::Piece& piece = *reply.add_pieces();
    piece.set_batch(SerializeBatch(batch));
    bytes += piece.batch().size();
  }
  if (next < partition->batches.size()) reply.set_next_cursor(next);
  return OkStatus();
}

StatusOr<CacheFillReport> CopyCached(const proto::Task& task, CacheStore& store, Peers& peers, ThreadPool& pool,
                                     const Cancellation& cancellation) {
  HEARTH_ASSIGN_OR_RETURN(const Type row, FromProto(task.cache_copy().row_type()));
  std::vector<int32_t> ids;
  for (const auto& partition : task.cache_copy().partitions()) ids.push_back(partition.id());
  const proto::Task::CacheFill& fill = task.cache_fill();
  const auto sink = CacheFillSink::Make(store, {fill.key().generation()}, row.fields(),
                                        {fill.compressed(), fill.batch_rows(), fill.in_memory()}, std::move(ids));
  HEARTH_RETURN_IF_ERROR(Copier(task, *sink, peers, pool).Run(cancellation));
  return CacheFillReport{.partitions = sink->report().partitions};
}

}  // namespace hearth::exchange
