#pragma once

#include "client/connection.h"

namespace hearth::client {

// From NAME=PATH. The format comes from the extension of the path or, for a folder, of a file in it.
StatusOr<FileTable> ParseFileTable(std::string_view flag);

}  // namespace hearth::client
