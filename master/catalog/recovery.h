#pragma once

#include "master/catalog/metastore.h"

namespace hearth {

// Settles the file writes that the last master of this state folder left unfinished. One that cannot be reached waits
// for the next start, unless a table's definition depends on it: then this fails.
Status RecoverWrites(const Metastore& metastore, const std::string& state_dir);

}  // namespace hearth
