#pragma once

#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "common/column/column.h"

namespace hearth::connect {

struct ShowOptions {
  size_t max_rows = 20;  // A footer tells of rows beyond these.
  int truncate = 20;     // The most characters in a cell. With 0 or less, cells stay whole and align to the left.
  absl::TimeZone zone;
};

// What DataFrame.show() prints, by rows or one value to a line, and what notebooks display.
std::string ShowTable(const Schema& schema, const Batch& rows, const ShowOptions& options);
std::string ShowVertical(const Schema& schema, const Batch& rows, const ShowOptions& options);
std::string ShowHtml(const Schema& schema, const Batch& rows, const ShowOptions& options);

// How many columns of a terminal the text takes.
size_t DisplayWidth(std::string_view text);
void AppendPadded(std::string_view text, size_t width, bool align_right, std::string& out);

}  // namespace hearth::connect
