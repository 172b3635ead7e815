#include "master/engine/cache_mover.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "common/rpc/call_queue.h"
#include "common/wire/wire.h"
#include "master/engine/worker_stub.h"
#include "master/stages/placement.h"

namespace hearth {
namespace {

using Copy = CacheContents::Copy;
using Part = CacheContents::Part;

// A part that cannot be placed by a rule stays if it can. All such parts of one worker go to the same heir.
WorkerId HomeOrHeir(const Part& part, const WorkerIds& workers) {
  for (const Copy& copy : part.copies) {
    if (std::ranges::binary_search(workers, copy.worker)) return copy.worker;
  }
  const auto heir = std::ranges::upper_bound(workers, part.copies.empty() ? 0 : part.copies[0].worker);
  return heir == workers.end() ? workers.front() : *heir;
}

bool HasPartForEachBucket(const CacheContents& contents) {
  return std::ranges::equal(contents.part_of_bucket, AllFields(contents.parts.size()));
}

WorkerIds HoldersFrom(WorkerId home, const WorkerIds& workers, size_t copies) {
  WorkerIds holders = {home};
  const size_t next = std::ranges::upper_bound(workers, home) - workers.begin();
  for (size_t i = 0; holders.size() < std::min(copies, workers.size()); ++i) {
    holders.push_back(workers[(next + i) % workers.size()]);
  }
  return holders;
}

// One task on each worker that gets parts, so that those share their dictionaries.
class Move {
 public:
  Move(Cluster& cluster, const Members& members, const CacheEntry& entry, int64_t generation)
      : cluster_(cluster), members_(members), entry_(entry), generation_(generation), calls_(cluster.token()) {}

  // Run fills in `copy`, which must stay where it is until then.
  void Add(const Part& part, const Copy& source, Copy& copy) {
    if (part.partitions.empty()) return Hold(copy);
    Delivery& delivery = deliveries_[copy.worker];
    delivery.copies.emplace_back(&copy, part.partitions.size());
    sources_.insert(source.worker);
    for (size_t i = 0; i < part.partitions.size(); ++i) {
      proto::Task::CacheCopy::Partition& partition = *delivery.task.mutable_cache_copy()->add_partitions();
      partition.set_id(part.partitions[i].partition);
      partition.set_slot(source.slots[i]);
      partition.mutable_source()->set_instance(members_.at(source.worker)->instance);
      partition.mutable_source()->set_address(members_.at(source.worker)->address);
    }
  }

  Status Run(const Cancellation& cancellation) {
    const int64_t id = cluster_.NewId();
    const absl::Cleanup end = [&] { cluster_.EndQuery(id); };
    for (auto& [worker, delivery] : deliveries_) Start(id, *members_.at(worker), delivery);
    while (status_.ok() && !calls_.idle()) {
      calls_.RunOne();
      status_.Update(cancellation.Check());
      for (const auto& [worker, member] : members_) {
        const bool left = deliveries_.contains(worker) ? !member->alive || member->draining
                                                       : !member->alive && sources_.contains(worker);
        if (left) status_.Update(SqlError(kPeerUnreachable, "The cluster is losing {}.", member->name()));
      }
    }
    return status_;
  }

 private:
  struct Delivery {
    proto::Task task;
    std::vector<std::pair<Copy*, size_t>> copies;  // Each with its number of partitions.
  };

  void Start(int64_t id, const Member& receiver, Delivery& delivery) {
    proto::Task& task = delivery.task;
    task.set_instance(receiver.instance);
    task.set_query(id);
    ToProto(Type::Struct(SchemaOf(entry_.plan->output)), task.mutable_cache_copy()->mutable_row_type());
    proto::Task::CacheFill& fill = *task.mutable_cache_fill();
    fill.mutable_key()->set_generation(generation_);
    fill.set_compressed(entry_.settings.cache_compressed);
    fill.set_batch_rows(entry_.settings.cache_batch_rows);
    fill.set_in_memory(entry_.level.use_memory);
    calls_.Start(*receiver.stub->calls, &proto::Worker::Stub::AsyncRunTask, task,
                 [this, &receiver, &delivery](const grpc::Status& status, const proto::TaskReply& reply) {
                   status_.Update(status.ok() ? Receive(reply, delivery) : FromGrpcStatus(status, receiver.name()));
                 });
  }

  Status Receive(const proto::TaskReply& reply, const Delivery& delivery) {
    HEARTH_ASSIGN_OR_RETURN(const CacheFillReport report, FromProto(reply.cache_report()));
    if (report.partitions.size() != delivery.task.cache_copy().partitions_size()) {
      return SqlError(kInternalError, "A worker did not store all the partitions that it was sent.");
    }
    auto stored = report.partitions.begin();
    for (const auto& [copy, partitions] : delivery.copies) {
      for (size_t i = 0; i < partitions; ++i) copy->slots.push_back(stored++->slot);
      Hold(*copy);
    }
    return OkStatus();
  }

  void Hold(Copy& copy) { copy.lease = cluster_.HoldCopy(copy.worker, generation_, copy.slots); }

  Cluster& cluster_;
  const Members& members_;
  const CacheEntry& entry_;
  const int64_t generation_;
  std::map<WorkerId, Delivery> deliveries_;
  std::set<WorkerId> sources_;
  Status status_;
  CallQueue calls_;
};

}  // namespace

WorkerIds Staying(const Members& members) {
  WorkerIds workers;
  for (const auto& [id, member] : members) {
    if (!member->draining) workers.push_back(id);
  }
  return workers;
}

WorkerIds HomesOfParts(const CacheContents& contents, const WorkerIds& workers) {
  if (HasPartForEachBucket(contents)) return DealBuckets(contents.parts.size(), workers);
  if (contents.key_fields.empty() && contents.parts.size() > 1) {
    std::vector<int64_t> rows;
    for (const Part& part : contents.parts) rows.push_back(part.partitions[0].rows);
    return SpreadInOrder(rows, workers);
  }
  WorkerIds homes;
  for (const Part& part : contents.parts) homes.push_back(HomeOrHeir(part, workers));
  return homes;
}

StatusOr<CacheContents> MoveParts(Cluster& cluster, const Members& members, const CacheEntry& entry,
                                  CacheContents contents, const WorkerIds& homes, const Cancellation& cancellation) {
  const std::vector<Part> before = contents.parts;
  const WorkerIds staying = Staying(members);
  Move move(cluster, members, entry, contents.generation);
  for (size_t i = 0; i < before.size(); ++i) {
    const std::vector<Copy>& had = before[i].copies;
    const auto source = std::ranges::find_if(had, [&](const Copy& copy) { return members.contains(copy.worker); });
    if (source == had.end()) continue;
    const WorkerIds holders = HoldersFrom(homes[i], staying, std::max(entry.level.replication, 1));
    contents.parts[i].copies.assign(holders.size(), {});
    for (size_t j = 0; j < holders.size(); ++j) {
      Copy& copy = contents.parts[i].copies[j];
      const auto kept = std::ranges::find(had, holders[j], &Copy::worker);
      copy = kept == had.end() ? Copy{holders[j]} : *kept;
      if (kept == had.end()) move.Add(before[i], *source, copy);
    }
  }
  HEARTH_RETURN_IF_ERROR(move.Run(cancellation));
  return contents;
}

}  // namespace hearth
