#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth {

// A batch as bytes, for shuffles, results and spills. Keeps narrow widths and small dictionaries, and has a checksum.
std::string SerializeBatch(const Batch& batch);
StatusOr<Batch> DeserializeBatch(std::string_view bytes);

}  // namespace hearth
