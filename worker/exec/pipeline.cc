#include "worker/exec/pipeline.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <stdexcept>

#include "common/column/reshape.h"

namespace hearth {
namespace {

// Takes one morsel's batches through a stream's steps. Stage 0 is the source, and stage i is step i - 1.
class MorselRun {
 public:
  MorselRun(const Stream& stream, const DriveOptions& options, int lane)
      : stream_(stream), options_(options), lane_(lane) {
    stages_.resize(stream.steps.size() + 1);
    for (size_t i = 0; i < stages_.size(); ++i) {
      stages_[i].counters = i == 0 ? stream.counters : stream.steps[i - 1].counters;
      stages_[i].emit = [this, i](Batch batch) { return Yield(i, std::move(batch)); };
    }
  }

  ~MorselRun() {
    for (const Stage& stage : stages_) {
      if (!stage.counters) continue;
      stage.counters->rows += stage.rows;
      stage.counters->bytes += stage.bytes;
      stage.counters->nanos += stage.nanos;
    }
  }

  Status Run(size_t source_morsel, RowPosition position, MorselWriter& writer) {
    writer_ = &writer;
    position_ = position;
    // Unless exact times are asked for, one later morsel stands for several, so that the clock is seldom read.
    if (!options_.measure && source_morsel >= kTimedMorsels)
      weight_ = source_morsel % kTimingStride ? 0 : kTimingStride;

    Charge(nullptr);
    const Status status = stream_.source->Read(source_morsel, lane_, stages_[0].emit);
    Charge(&stages_[0]);
    return status;
  }

 private:
  static constexpr size_t kTimedMorsels = 16;
  static constexpr size_t kTimingStride = 7;

  struct Stage {
    Counters* counters = nullptr;
    BatchConsumer emit;
    int64_t rows = 0;

    int64_t bytes = 0;
    int64_t nanos = 0;
  };

  StatusOr<bool> Yield(size_t index, Batch batch) {
    HEARTH_RETURN_IF_ERROR(options_.cancellation.Check());
    ThreadPool::Checkpoint();
    if (batch.rows == 0) return true;
    Stage& stage = stages_[index];
    const RowPosition position{position_.partition, position_.morsel, stage.rows};
    stage.rows += batch.rows;
    if (options_.measure) stage.bytes += FlatBytes(batch);
    Charge(&stage);
    const bool is_last = index + 1 == stages_.size();
    StatusOr<bool> more =
        is_last ? writer_->Write(std::move(batch))
                : stream_.steps[index].op->Process(std::move(batch), lane_, position, stages_[index + 1].emit);
    Charge(is_last ? nullptr : &stages_[index + 1]);
    return more;
  }

  // Puts the time since the last call on a stage's account.
  void Charge(Stage* stage) {
    if (weight_ == 0) return;
    const auto now = std::chrono::steady_clock::now();
    if (stage) stage->nanos += weight_ * std::chrono::nanoseconds(now - clock_).count();
    clock_ = now;
  }

  const Stream& stream_;
  const DriveOptions& options_;
  const int lane_;
  std::vector<Stage> stages_;
  MorselWriter* writer_ = nullptr;
  RowPosition position_;
  int64_t weight_ = 1;
  std::chrono::steady_clock::time_point clock_;
};

// The morsels that each thread runs in one go.
std::vector<std::vector<size_t>> GroupMorsels(const std::vector<int32_t>& partitions, bool by_partition, bool serial) {
  std::vector<std::vector<size_t>> groups;
  std::map<int32_t, size_t> group_of;
  for (size_t i = 0; i < partitions.size(); ++i) {
    const size_t group = serial ? 0 : by_partition ? group_of.emplace(partitions[i], groups.size()).first->second : i;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(i);
  }
  return groups;
}

}  // namespace

Pipeline Pipeline::From(std::shared_ptr<MorselSource> source, Attributes output, Counters* counters) {
  return {{{std::move(source), counters}}, std::move(output)};
}

void Pipeline::Append(const std::shared_ptr<Operator>& op, Attributes new_output, Counters* counters) {
  for (Stream& stream : streams) stream.steps.push_back({op, counters});
  output = std::move(new_output);
}

size_t Pipeline::IndexOf(ColumnId column) const {
  const auto found = std::ranges::find(output, column, &Attribute::id);
  if (found == output.end()) throw std::logic_error(absl::StrCat("The plan does not produce column #", column, "."));
  return found - output.begin();
}

Status Drive(const Pipeline& pipeline, Sink& sink, const DriveOptions& options) {
  size_t first_index = 0;
  std::map<int32_t, int64_t> morsels_in_partition;
  for (const Stream& stream : pipeline.streams) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<int32_t> partitions, stream.source->Prepare());
    if (options.morsels) options.morsels->total += std::ssize(partitions);
    std::vector<RowPosition> positions;
    for (const int32_t partition : partitions) positions.push_back({partition, morsels_in_partition[partition]++});
    const auto groups = GroupMorsels(partitions, stream.numbers_rows || sink.needs_partition_order(), options.serial);
    const ThreadPool::Work run_group = [&](size_t group, int lane) -> Status {
      for (const size_t i : groups[group]) {
        HEARTH_RETURN_IF_ERROR(options.cancellation.Check());
        HEARTH_ASSIGN_OR_RETURN(const auto writer, sink.Open({first_index + i, positions[i], lane}));
        if (writer) {
          HEARTH_RETURN_IF_ERROR(MorselRun(stream, options, lane).Run(i, positions[i], *writer));
          HEARTH_RETURN_IF_ERROR(writer->Close());
        }
        if (options.morsels) ++options.morsels->finished;
      }
      return OkStatus();
    };
    HEARTH_RETURN_IF_ERROR(stream.source->blocking() ? options.pool.ForEachBlocking(groups.size(), run_group)
                                                     : options.pool.ForEach(groups.size(), run_group));
    first_index += partitions.size();
  }
  return sink.Finish();
}

}  // namespace hearth
