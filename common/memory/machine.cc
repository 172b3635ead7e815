#include "common/memory/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace hearth {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;

std::vector<Words> ReadTable(const Path& file, char separator = ' ', int most_cuts = -1) {
  std::vector<Words> lines;
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);)
    lines.push_back(absl::StrSplit(line, absl::MaxSplits(separator, most_cuts)));
  return lines;
}

// 0 if there is no such word, or if it says that there is no limit.
int64_t NumberIn(const Words& words, size_t index) {
  int64_t number = 0;
  return index < words.size() && absl::SimpleAtoi(words[index], &number) ? std::max<int64_t>(number, 0) : 0;
}

int64_t ReadNumber(const Path& file, size_t index = 0) {
  const std::vector<Words> lines = ReadTable(file);
  return lines.empty() ? 0 : NumberIn(lines[0], index);
}

bool Lists(const std::string& commas, std::string_view name) {
  return std::ranges::contains(Words(absl::StrSplit(commas, ',')), name);
}

// The kernel writes spaces in octal.
Path Unescaped(const std::string& text) {
  std::string plain;
  return absl::CUnescape(text, &plain) ? plain : text;
}

// The folders of this process's groups that may have `controller`, and of all visible groups above them.
std::vector<Path> GroupFolders(const Path& root, std::string_view controller) {
  std::vector<Path> folders;
  const std::vector<Words> groups = ReadTable(root / "proc/self/cgroup", ':', 2);
  // ID, parent, device, root, mount point, any number of options, "-", type, source, options.
  for (const Words& mount : ReadTable(root / "proc/self/mountinfo")) {
    if (mount.size() < 10) continue;
    const std::string& type = mount[mount.size() - 3];
    const bool unified = type == "cgroup2";
    if (!unified && !(type == "cgroup" && Lists(mount.back(), controller))) continue;
    for (const Words& group : groups) {
      if (group.size() < 3 || !(unified ? group[1].empty() : Lists(group[1], controller))) continue;
      Path folder = folders.emplace_back(root / Unescaped(mount[4]).relative_path());
      for (const Path& name : Path(group[2]).lexically_relative(Unescaped(mount[3]))) {
        if (name == "." || name == "..") break;
        folders.push_back(folder /= name);
      }
    }
  }
  return folders;
}

}  // namespace

int UsableCores(const Path& root) {
  cpu_set_t usable;
  int64_t cores = sched_getaffinity(0, sizeof(usable), &usable) == 0 ? CPU_COUNT(&usable) : 1;
  const auto limit = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, (quota - 1) / period + 1);
  };
  for (const Path& folder : GroupFolders(root, "cpu")) {
    limit(ReadNumber(folder / "cpu.max"), ReadNumber(folder / "cpu.max", 1));
    limit(ReadNumber(folder / "cpu.cfs_quota_us"), ReadNumber(folder / "cpu.cfs_period_us"));
  }
  return static_cast<int>(cores);
}

int64_t UsableMemory(const Path& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto limit = [&](int64_t most) {
    if (most > 0) bytes = std::min(bytes, most);
  };
  for (const Path& folder : GroupFolders(root, "memory")) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) limit(ReadNumber(folder / file));
    // Version 1 also reports what is set above the groups that a container can see.
    for (const Words& line : ReadTable(folder / "memory.stat")) {
      if (line[0] == "hierarchical_memory_limit") limit(NumberIn(line, 1));
    }
  }
  return bytes;
}

}  // namespace hearth
