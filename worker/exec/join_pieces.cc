#include "worker/exec/join_pieces.h"

#include <utility>

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "worker/exec/pieces.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

Status JoinPiece(const LargeJoin& join, const HeldBatches& build, const HeldBatches& probe, size_t piece_bytes,
                 Counters& counters, const BatchConsumer& emit) {
  // A piece may be somewhat larger than was aimed at before it is worth reading the probe rows twice.
  const std::vector<std::span<const HeldBatch>> blocks = RunsWithin(build, 2 * piece_bytes, BytesToJoin);
  std::vector<ProbeMarks> marks;
  for (size_t i = 0; i < blocks.size(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(Batch rows, LoadAsOne(blocks[i], &counters.spilled_bytes));
    const std::unique_ptr<JoinBlock> block = join.make_block(std::move(rows));
    size_t next = 0;
    HEARTH_ASSIGN_OR_RETURN(bool more, EmitHeld(probe, &counters, [&](Batch batch) {
                              if (next == marks.size()) marks.emplace_back();
                              ProbeMarks* const own = blocks.size() > 1 ? &marks[next++] : nullptr;
                              return block->Probe(std::move(batch), own, i + 1 == blocks.size(), emit);
                            }));
    if (more && join.yields_build_rows) {
      HEARTH_ASSIGN_OR_RETURN(more, block->EmitBuildRows(emit));
    }
    if (!more) break;
  }
  return OkStatus();
}

// With no match, IN is NULL if the subquery has a NULL, or if it has any row and the value is NULL. So one row stands
// for all those in other pieces: one with a NULL if there is one, and otherwise any.
StatusOr<Batch> RowForOtherPieces(const HeldBatches& build) {
  Batch chosen;
  for (const HeldBatch& held : build) {
    HEARTH_ASSIGN_OR_RETURN(const Batch batch, held.Load());
    if (chosen.rows == 0) chosen = Slice(batch, 0, 1);
    const Buffer nulls = CombinedNulls(std::span(batch.columns).last(1));
    if (!nulls) continue;
    const Selection unknown = Selection::FromMask(nulls, batch.rows);
    if (unknown.count() > 0) return Compact(Slice(batch, unknown.rows()[0], 1));
  }
  return Compact(chosen);
}

}  // namespace

size_t BytesToJoin(std::span<const HeldBatch> build) {
  constexpr size_t kTableBytesForEachRow = 24;
  return BytesIn(build) + kTableBytesForEachRow * RowsIn(build);
}

StatusOr<std::shared_ptr<MorselSource>> JoinInPieces(Execution& execution, const Plan& plan, LargeJoin large) {
  const Join& join = *plan.As<Join>();
  const bool is_plain_in = join.null_aware && join.keys.size() == 1 && !join.condition;
  // A NULL in the first key of an IN concerns rows with any value there.
  const size_t keys = join.keys.size() - (join.null_aware && !is_plain_in);
  HEARTH_ASSIGN_OR_RETURN(const Batch in_every_piece, is_plain_in ? RowForOtherPieces(large.build)
                                                                  : BatchFromRows(SchemaOf(large.build_columns), {}));
  std::vector<HeldBatches> builds, probes;
  if (keys > 0) {
    const size_t count = PiecesToFit(execution, BytesToJoin(large.build));
    const auto cut = [&](const Pipeline& side) {
      return CutByHash(execution, side, side.output.size() - keys, keys, count);
    };
    HEARTH_ASSIGN_OR_RETURN(builds, cut(Pipeline::From(MakeBatchSource(std::move(large.build)), large.build_columns)));
    HEARTH_ASSIGN_OR_RETURN(const Pipeline probe, large.start_probe());
    HEARTH_ASSIGN_OR_RETURN(probes, cut(probe));
  } else {
    // Threads share the probe rows out, unless a build row's fate depends on all of them.
    builds.assign(large.yields_build_rows ? 1 : execution.task().pool.threads(), std::exchange(large.build, {}));
    probes.resize(builds.size());
    HEARTH_ASSIGN_OR_RETURN(const Pipeline probe, large.start_probe());
    HEARTH_ASSIGN_OR_RETURN(const HeldBatches rows, execution.Collect(probe));
    for (size_t i = 0; i < rows.size(); ++i) probes[i * probes.size() / rows.size()].push_back(rows[i]);
  }
  const HeldBatch held(0, in_every_piece);
  for (HeldBatches& piece : builds) piece.push_back(held);
  large.start_probe = nullptr;
  auto run = [large = std::move(large), probes = std::move(probes), piece_bytes = BytesForEachPiece(execution),
              &counters = execution.counters(plan)](const HeldBatches& build, size_t number,
                                                    const BatchConsumer& emit) mutable {
    if (probes[number].empty() && !large.yields_build_rows) return OkStatus();
    return JoinPiece(large, build, std::exchange(probes[number], {}), piece_bytes, counters, emit);
  };
  return MakePieceSource(std::move(builds), execution.task().home_partition, std::move(run));
}

}  // namespace hearth
