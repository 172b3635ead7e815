#include "common/memory/machine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace hearth {
namespace {

constexpr char kVersion2[] = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

// The cores and bytes that a machine with these files allows.
std::pair<int, int64_t> LimitsWith(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = ::testing::TempDir() + "hearth-machine-" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::pair limits(UsableCores(root), UsableMemory(root));
  std::filesystem::remove_all(root);
  return limits;
}

TEST(MachineTest, AGroupWithNoLimitsHasTheWholeMachine) {
  const auto whole = LimitsWith({});
  EXPECT_EQ(whole.second, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  EXPECT_EQ(LimitsWith({{"proc/self/mountinfo", kVersion2},
                        {"proc/self/cgroup", "0::/\n"},
                        {"sys/fs/cgroup/memory.max", "max\n"},
                        {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            whole);
}

TEST(MachineTest, TheTightestOfTheNestedGroupsCounts) {
  EXPECT_EQ(LimitsWith({{"proc/self/mountinfo", kVersion2},
                        {"proc/self/cgroup", "0::/a.slice/b:c.service\n"},
                        {"sys/fs/cgroup/a.slice/memory.max", "5000\n"},
                        {"sys/fs/cgroup/a.slice/b:c.service/memory.max", "7000\n"},
                        {"sys/fs/cgroup/a.slice/b:c.service/cpu.max", "50000 100000\n"},
                        {"sys/fs/cgroup/other.slice/memory.max", "10\n"}}),
            std::pair(1, int64_t{5000}));
}

TEST(MachineTest, AVersion1ContainerSeesItsOwnGroupAsTheMountsRoot) {
  EXPECT_EQ(LimitsWith({{"proc/self/mountinfo",
                         "1 0 0:1 /docker/x /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n"
                         "2 0 0:2 /docker/x /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
                        {"proc/self/cgroup", "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x/inner\n0::/\n"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                        {"sys/fs/cgroup/memory/memory.stat", "cache 1\nhierarchical_memory_limit 6000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_quota_us", "100000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_period_us", "100000\n"}}),
            std::pair(1, int64_t{6000}));
}

}  // namespace
}  // namespace hearth
