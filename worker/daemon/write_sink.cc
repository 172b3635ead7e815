#include "worker/daemon/write_sink.h"

namespace hearth {

class WriteSink::Writer : public MorselWriter {
 public:
  Writer(const WriteSink& sink, Lane& lane) : sink_(sink), lane_(lane) {}

  StatusOr<bool> Write(Batch batch) override {
    if (!lane_.writer) {
      HEARTH_ASSIGN_OR_RETURN(lane_.writer, OpenPartitionWriter(sink_.job_, lane_.partition, sink_.eval_));
    }
    HEARTH_RETURN_IF_ERROR(lane_.writer->Write(batch));
    return true;
  }

 private:
  const WriteSink& sink_;
  Lane& lane_;
};

Status WriteSink::Lane::FinishPartition() {
  if (!writer) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(std::string receipt, std::exchange(writer, nullptr)->Finish());
  receipts.push_back(std::move(receipt));
  return OkStatus();
}

StatusOr<std::unique_ptr<MorselWriter>> WriteSink::Open(const Morsel& morsel) {
  Lane& lane = lanes_[morsel.lane];
  if (lane.partition != morsel.position.partition) HEARTH_RETURN_IF_ERROR(lane.FinishPartition());
  lane.partition = morsel.position.partition;
  return std::make_unique<Writer>(*this, lane);
}

Status WriteSink::Finish() {
  return pool_.ForEach(lanes_.size(), [&](size_t lane, int /*running_on*/) { return lanes_[lane].FinishPartition(); });
}

std::vector<std::string> WriteSink::receipts() const {
  std::vector<std::string> all;
  for (const Lane& lane : lanes_) all.append_range(lane.receipts);
  return all;
}

}  // namespace hearth
