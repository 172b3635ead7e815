#pragma once

#include <set>

#include "common/sources/files/store.h"

// Getting files and their names onto the disk. S3 has them there once a call returns.
namespace hearth {

// A file's bytes, or the names in a folder. What is missing, or may not be read, is passed over.
Status Sync(const std::string& path);
// These folders, and those above them as far as `top`.
Status SyncFolders(const std::set<std::string>& folders, std::string_view top);
Status WriteAndSync(const FileStore& store, const std::string& path, std::string_view bytes);

// Marks a step of a write. For tests, HEARTH_KILL_AT_STEP=N kills the process at the Nth that it reaches.
void ReachStep();

}  // namespace hearth
