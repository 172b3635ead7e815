#pragma once

#include "client/connection.h"
#include "client/output.h"

namespace hearth::client {

// Prints its rows, and on standard error either its time or its failure.
Status RunStatement(Connection& connection, std::string_view sql, OutputFormat format);

}  // namespace hearth::client
