#pragma once

#include "common/base/error.h"

namespace hearth {

// The folders of databases and tables. A location is an absolute path or a URL such as s3://bucket/sales.

// Drops "file:" and a closing slash, and starts a relative path at the master's working folder.
std::string AbsoluteLocation(std::string_view path);
bool IsLocal(std::string_view location);
// As Spark shows it: "file:/data/sales". A user and password in it are left out.
std::string LocationAsUrl(std::string_view location);

// Whether it stands for the paths that it matches, as /data/*.csv does.
bool IsPattern(const std::string& location);

// These are for local folders. One that SQL may not use counts as missing, and is never changed.
bool IsMissing(const std::string& path);
bool IsEmptyFolder(const std::string& path);
Status MakeFolder(const std::string& path);
// A new and empty folder in `parent`: `name`, or if that is taken `name`-2 and so on.
StatusOr<std::string> MakeUnusedFolder(const std::string& parent, const std::string& name);
StatusOr<std::string> MakeTemporaryFolder();
// With all that it holds.
Status RemoveFolder(const std::string& path);
void RemoveFolderIfEmpty(const std::string& path);

}  // namespace hearth
