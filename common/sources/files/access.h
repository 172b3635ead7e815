#pragma once

#include <string>
#include <vector>

#include "common/base/error.h"

// Which files SQL may reach through this process. A local path counts as the place that its symbolic links lead to.
// Thread-safe.
namespace hearth {

// Local folders, files and s3:// prefixes. With none, as at first, any path will do that is not private.
Status SetFileRoots(const std::vector<std::string>& roots);
// Adds one, unless there are none.
Status WidenFileRoots(const std::string& folder);
std::vector<std::string> FileRoots();

// Puts a local file or folder out of reach, even below a root. It need not exist yet. An empty path is ignored.
void KeepPrivate(const std::string& path);
std::vector<std::string> PrivatePaths();

// For reading at `path`, or adding to it. That is an absolute local path or "s3://bucket/key".
Status CheckFileAccess(const std::string& path);
// For replacing or removing it, with all that it holds.
Status CheckFileRemoval(const std::string& path);

}  // namespace hearth
