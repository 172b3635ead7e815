#include "master/cache/storage_level.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace hearth {
namespace {

constexpr ErrorClass kInvalidStorageLevel{"INVALID_STORAGE_LEVEL", "22023", ErrorKind::kIllegalArgument};

constexpr std::pair<std::string_view, StorageLevel> kLevels[] = {
    {"NONE", {false, false, false, false, 1}},
    {"DISK_ONLY", {true, false, false, false, 1}},
    {"DISK_ONLY_2", {true, false, false, false, 2}},
    {"DISK_ONLY_3", {true, false, false, false, 3}},
    {"MEMORY_ONLY", {false, true, false, true, 1}},
    {"MEMORY_ONLY_2", {false, true, false, true, 2}},
    {"MEMORY_ONLY_SER", {false, true, false, false, 1}},
    {"MEMORY_ONLY_SER_2", {false, true, false, false, 2}},
    {"MEMORY_AND_DISK", {true, true, false, true, 1}},
    {"MEMORY_AND_DISK_2", {true, true, false, true, 2}},
    {"MEMORY_AND_DISK_SER", {true, true, false, false, 1}},
    {"MEMORY_AND_DISK_SER_2", {true, true, false, false, 2}},
    {"OFF_HEAP", {true, true, true, false, 1}},
};

}  // namespace

StatusOr<StorageLevel> StorageLevel::Parse(std::string_view name) {
  for (const auto& [known, level] : kLevels) {
    if (absl::EqualsIgnoreCase(known, name)) return level;
  }
  const auto append_name = [](std::string* text, const auto& entry) { text->append(entry.first); };
  return SqlError(kInvalidStorageLevel, "Invalid StorageLevel: {}. The levels are {}.", name,
                  absl::StrJoin(kLevels, ", ", append_name));
}

std::string StorageLevel::ToString() const {
  const char* memory = use_off_heap ? "Memory (off heap) " : "Memory ";
  return absl::StrCat(use_disk ? "Disk " : "", use_memory ? memory : "", deserialized ? "Deserialized " : "Serialized ",
                      replication, "x Replicated");
}

}  // namespace hearth
