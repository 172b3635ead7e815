#include "common/sources/files/packing.h"

#include <algorithm>

#include "common/settings/settings.h"

namespace hearth {
namespace {

constexpr size_t kMaxPiecesPerSplit = 128;
constexpr size_t kMaxPieces = 4'000'000;
constexpr size_t kPiecesPerThread = 32;

int64_t PartitionBytes(std::span<const ScanPiece> files, const SourceContext& context) {
  const Settings& settings = context.settings;
  Int128 total = 0;
  for (const ScanPiece& file : files) total += Int128{file.bytes()} + settings.open_cost_bytes;
  const int64_t wanted = settings.min_file_partitions > 0 ? settings.min_file_partitions : std::max(context.cores, 1);
  return std::clamp<Int128>(std::max<Int128>(settings.open_cost_bytes, total / wanted), 1,
                            settings.max_partition_bytes);
}

ScanPiece PartOf(ScanPiece whole, int64_t begin, int64_t end) {
  whole.piece.begin = begin;
  whole.piece.end = end;
  return whole;
}

// Largest first.
StatusOr<std::vector<ScanPiece>> CutFiles(std::vector<ScanPiece> files, int64_t limit, const FileFormat& format,
                                          const Options& options) {
  std::vector<ScanPiece> pieces;
  for (ScanPiece& file : files) {
    const int64_t size = file.bytes();
    if (size <= limit || !format.IsSplittable(file.piece.file, options)) {
      pieces.push_back(std::move(file));
      continue;
    }
    if (pieces.size() + size / limit > kMaxPieces) {
      return SqlError(kLimitExceeded, "The scan has over {} pieces. Raise spark.sql.files.maxPartitionBytes.",
                      kMaxPieces);
    }
    for (int64_t begin = 0; begin < size; begin += limit) {
      pieces.push_back(PartOf(file, begin, std::min(begin + limit, size)));
    }
  }
  std::ranges::stable_sort(pieces, std::greater(), &ScanPiece::bytes);
  return pieces;
}

StatusOr<std::vector<std::vector<int64_t>>> FindCutPoints(std::span<const ScanPiece> pieces, const FileFormat& format,
                                                          const Options& options) {
  std::vector<std::vector<int64_t>> cuts(pieces.size());
  const size_t large = std::ranges::count_if(pieces, [](const ScanPiece& p) { return p.bytes() > kMinSplitBytes; });
  HEARTH_RETURN_IF_ERROR(ForEachInParallel(large, kPiecesPerThread, [&](size_t i) -> Status {
    const FilePiece& piece = pieces[i].piece;
    if (!format.IsSplittable(piece.file, options)) return OkStatus();
    auto points = Guarded([&] { return format.CutPoints(piece, options); });
    if (!points.ok()) return InFile(points.status(), piece.file.path);
    cuts[i] = *std::move(points);
    return OkStatus();
  }));
  return cuts;
}

// Gathers small pieces until they are worth a thread's while.
class SplitBuilder {
 public:
  explicit SplitBuilder(ScanJob& job) : job_(job) {}

  void Add(ScanPiece piece) {
    if (piece.bytes() >= kMinSplitBytes) Close();
    bytes_ += piece.bytes();
    pieces_.push_back(std::move(piece));
    if (bytes_ >= kMinSplitBytes || pieces_.size() == kMaxPiecesPerSplit) Close();
  }
  void Close() {
    if (!pieces_.empty()) job_.splits.push_back({job_.partitions - 1, PackSplit(pieces_), bytes_});
    pieces_.clear();
    bytes_ = 0;
  }

 private:
  ScanJob& job_;
  std::vector<ScanPiece> pieces_;
  int64_t bytes_ = 0;
};

}  // namespace

Status PackFiles(std::vector<ScanPiece> files, const FileFormat& format, const Options& options,
                 const SourceContext& context, ScanJob& job) {
  const int64_t limit = PartitionBytes(files, context);
  HEARTH_ASSIGN_OR_RETURN(const std::vector<ScanPiece> pieces, CutFiles(std::move(files), limit, format, options));
  HEARTH_ASSIGN_OR_RETURN(const auto cuts, FindCutPoints(pieces, format, options));
  SplitBuilder splits(job);
  job.partitions = 1;
  Int128 filled = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (filled > 0 && filled + pieces[i].bytes() > limit) {
      splits.Close();
      ++job.partitions;
      filled = 0;
    }
    filled += Int128{pieces[i].bytes()} + context.settings.open_cost_bytes;
    int64_t begin = pieces[i].piece.begin;
    for (const int64_t cut : cuts[i]) splits.Add(PartOf(pieces[i], std::exchange(begin, cut), cut));
    splits.Add(PartOf(pieces[i], begin, pieces[i].piece.end));
  }
  splits.Close();
  return OkStatus();
}

}  // namespace hearth
