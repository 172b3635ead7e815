#pragma once

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth::client {

enum class OutputFormat { kTable, kCsv, kJson };

// Whoever read the output has stopped, as `head` does.
inline constexpr ErrorClass kOutputClosed{"OUTPUT_CLOSED", "58030", ErrorKind::kExecution};

// Turns one result into text, piece by piece.
class ResultPrinter {
 public:
  virtual ~ResultPrinter() = default;
  virtual void Append(const Batch& rows, std::string& out) = 0;
  virtual void Finish(std::string&) {}
};

std::unique_ptr<ResultPrinter> NewResultPrinter(OutputFormat format, Schema schema, absl::TimeZone zone);

// To standard output. A terminal gets no control characters.
Status WriteOutput(std::string_view text);

}  // namespace hearth::client
