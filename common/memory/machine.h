#pragma once

#include <cstdint>
#include <filesystem>

namespace hearth {

// What this process may use: what the machine has, or less if its control group or one above that sets a limit, in
// either version of cgroups. /proc and /sys are looked for under `root`.
int UsableCores(const std::filesystem::path& root = "/");
int64_t UsableMemory(const std::filesystem::path& root = "/");

}  // namespace hearth
