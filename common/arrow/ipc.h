#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth {

// Arrow IPC streams, in which Spark Connect carries rows. All functions are thread-safe and throw nothing.

struct IpcOptions {
  std::string time_zone = "UTC";  // The session's, which TIMESTAMP columns are labelled with.
  bool large_var_types = false;   // Text gets 64-bit offsets.
};

// One whole stream: the schema, `batch` as one record batch, and the end marker. A batch of no rows needs no columns.
StatusOr<std::string> EncodeIpcStream(const Schema& schema, const Batch& batch, const IpcOptions& options = {});

struct IpcTable {
  Schema schema;
  std::vector<Batch> batches;
  std::string time_zone;  // What its TIMESTAMP columns are labelled with. Empty if it has none.
};

// Validates the bytes, so they may come from anyone. The result does not point into them.
StatusOr<IpcTable> DecodeIpcStream(std::string_view bytes);

}  // namespace hearth
