#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"

namespace hearth::client {

bool IsUtf8(std::string_view text);
bool MayHoldSecret(std::string_view sql);
// Writes control characters, marks that reverse text and invalid bytes as escapes, which a terminal will not act on.
std::string Printable(std::string_view text, bool keep_line_breaks = false);

// To standard error.
void PrintNote(std::string_view text);
// Its class and message and, if the message has a position in `sql`, that line with a caret under the place.
void PrintSqlError(const Status& error, std::string_view sql);

}  // namespace hearth::client
