#pragma once

#include "master/catalog/table.h"

namespace hearth {

// A table's definition as users see it. Nothing here shows a secret.

// The options of its source. A value is hidden unless its key is known to be harmless.
Options ShownOptions(const Table& table);
ast::Properties ShownProperties(const ast::Properties& properties);
// The statement that would create it.
std::string CreateStatementOf(const Table& table);

}  // namespace hearth
