#pragma once

#include "common/sources/files/file_format.h"

namespace hearth {

// Reads the row groups whose middles lie in the piece, unless their statistics rule them out. Returns the bytes read.
StatusOr<int64_t> ReadParquet(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                              const BatchConsumer& consume);

}  // namespace hearth
