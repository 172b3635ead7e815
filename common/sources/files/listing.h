#pragma once

#include "common/sources/files/store.h"

namespace hearth {

// The names and texts in folders such as year=2024/city=Oslo, outermost first. No text stands for NULL.
using PartitionPath = std::vector<std::pair<std::string, std::optional<std::string>>>;

// "city=a%3Ab", escaped as Hive does it.
std::string PartitionFolderName(std::string_view column, const std::optional<std::string>& text);

struct Listing {
  std::vector<FileInfo> files;            // None is empty or hidden.
  std::vector<PartitionPath> partitions;  // One for each file, all with the same names.
  bool left_out_empty_files = false;
};

// The data files in some normalized paths, which may be files, folders or globs.
StatusOr<Listing> ListDataFiles(const std::vector<std::string>& paths, const Options& options,
                                const absl::TimeZone& zone);

// The longest start of `path` that is free of glob characters and ends with a whole name.
std::string_view FixedPartOf(std::string_view path);

}  // namespace hearth
