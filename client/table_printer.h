#pragma once

#include <optional>

#include "client/output.h"

namespace hearth::client {

// To stay within `max_width` it wraps long text, and if that is not enough, puts each value on a line of its own.
std::unique_ptr<ResultPrinter> NewTablePrinter(Schema schema, absl::TimeZone zone, std::optional<size_t> max_width);

}  // namespace hearth::client
