#include "platform/cgroup.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "platform/staged_folder.h"
#include "platform/system.h"

namespace onnxsmith {
namespace {

std::optional<std::uint64_t> limit_among(const std::map<std::string, std::string>& files) {
  StagedFolder folder(scratch_folder() / "onnxsmith-cgroups");
  for (const auto& [name, text] : files) std::ofstream(folder.place_for(name), std::ios::binary) << text;
  return cgroup_memory_limit(folder.place_for("any").parent_path());
}

TEST(Cgroup, TheLeastLimitAroundTheProcessCounts) {
  EXPECT_EQ(limit_among({{"proc/self/cgroup", "0::/jobs/one/step\n"},
                         {"sys/fs/cgroup/jobs/one/step/memory.max", "max\n"},
                         {"sys/fs/cgroup/jobs/one/memory.max", "9000\n"},
                         {"sys/fs/cgroup/jobs/memory.max", "7000\n"},
                         {"sys/fs/cgroup/other/memory.max", "10\n"}}),
            7000U);
}

TEST(Cgroup, AContainerOfVersion1SeesItsGroupAtTheTop) {
  EXPECT_EQ(limit_among({{"proc/self/cgroup", "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8589934592\n"}}),
            8589934592U);
}

TEST(Cgroup, ThereMayBeNoLimit) {
  EXPECT_EQ(limit_among({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}), std::nullopt);
  EXPECT_EQ(limit_among({}), std::nullopt);
}

}  // namespace
}  // namespace onnxsmith
