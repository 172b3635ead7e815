#pragma once

#include "common/sources/files/file_format.h"

namespace hearth {

// Workers write files into a hidden staging folder, and the master moves those of one attempt into place.

// The payload of a WriteJob.
struct StagingPlan {
  std::string staging_folder;
  std::string name_ending;
  FileLayout layout;
  std::vector<int> data_fields;  // Positions in the job's schema.
  std::vector<int> partition_fields;

  std::string Pack() const;
  static StatusOr<StagingPlan> Unpack(std::string_view bytes);
};

// One entry of a receipt.
struct StagedFile {
  std::string name;    // In the staging folder, and in the end.
  std::string folder;  // Where it belongs below the target: "year=2024/city=Oslo", or empty.
};

std::string PackReceipt(std::span<const StagedFile> files);
StatusOr<std::vector<StagedFile>> UnpackReceipts(std::span<const std::string> receipts);

// Random, and safe in a file's name.
std::string UniqueName();
// Names the path in an error that came from storage.
Status WhileWriting(const Status& status, std::string_view path);

}  // namespace hearth
