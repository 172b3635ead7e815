#pragma once

#include "common/sources/files/scan.h"

namespace hearth {

// Packs whole files into partitions by Spark's rule, cuts those into splits, and puts both in `job`.
Status PackFiles(std::vector<ScanPiece> files, const FileFormat& format, const Options& options,
                 const SourceContext& context, ScanJob& job);

}  // namespace hearth
