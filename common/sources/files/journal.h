#pragma once

#include <span>

#include "common/sources/files/store.h"

// While a write moves several files, a journal in its target folder lists those that do not count: first the new ones,
// and then, in one step, the old ones instead. Readers leave out what it lists, and that is deleted in the end. So
// nobody needs to know whether its writer still lives.
namespace hearth {

// What the names of journals and staging folders start with.
inline constexpr std::string_view kWritePrefix = ".hearth-";
// An entry's size, if it stands for any file at its path.
inline constexpr int64_t kAnySize = -1;

std::string JournalName(std::string_view write_id);
bool IsJournal(const FileInfo& file);

// The entries lie below `folder`, which is where the journal goes.
std::string PackJournal(std::span<const FileInfo> entries, std::string_view folder);
// Empty if there is no such journal.
StatusOr<std::vector<FileInfo>> ReadJournal(const FileStore& store, const std::string& path);
// False for a file that has since taken the name of the one that `entry` lists.
bool IsListedAs(const FileInfo& file, const FileInfo& entry);

}  // namespace hearth
