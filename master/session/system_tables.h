#pragma once

#include "master/session/session.h"

namespace hearth {

// The present rows of system.`name`.
StatusOr<ResultTable> ReadSystemTable(Engine& engine, std::string_view name);

}  // namespace hearth
