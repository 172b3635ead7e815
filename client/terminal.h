#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.h"

namespace hearth::client {

bool IsUtf8(std::string_view text);
bool MayHoldSecret(std::string_view sql);
// Writes control characters, marks that reverse text and invalid bytes as escapes, which a terminal will not act on.
std::string Printable(std::string_view text, bool keep_line_breaks = false);
// As much of printable `text` as fits in `width` columns, which are at least two. It ends at a space if it can.
std::string_view FirstLine(std::string_view text, size_t width);
// Absent unless it is a terminal.
std::optional<size_t> TerminalWidth(int descriptor);

// To standard error.
void PrintNote(std::string_view text);
// Its class and message and, if the message has a position in `sql`, that line with a caret under the place.
void PrintSqlError(const Status& error, std::string_view sql);

}  // namespace hearth::client
