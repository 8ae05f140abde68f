#include <gtest/gtest.h>

#include <cstdlib>

#include "os/cgroup.hpp"
#include "os/cpus.hpp"
#include "os/numa.hpp"
#include "support/temporary_dir.hpp"

namespace headrace::os {

TEST(cgroup, the_tightest_ancestor_counts_in_version_2) {
  const testing::temporary_dir root;
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("proc/meminfo", "MemTotal: 1000 kB\nMemFree: 1 kB\nMemAvailable: 900 kB\n");
  root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/jobs/mine/cpuset.cpus.effective", "0-7\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "350000 100000\n");
  root.write("sys/fs/cgroup/jobs/memory.max", "5000\n");
  root.write("sys/fs/cgroup/jobs/memory.current", "4000\n");
  root.write("sys/fs/cgroup/jobs/memory.stat", "anon 3\ninactive_file 1500\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, 3);
  EXPECT_EQ(read_host_memory(root.path()).total, 5000U);
  EXPECT_EQ(read_host_memory(root.path()).available, 2500U);
}

TEST(cgroup, a_container_on_version_1_has_its_group_at_the_top) {
  const testing::temporary_dir root;
  root.write("proc/self/cgroup", "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, std::nullopt);
  root.write("sys/fs/cgroup/cpuset/cpuset.cpus", "2-3,8,10-11\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, 5);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, 1);
}

TEST(cpus, ranks_on_a_node_share_its_cores) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        setenv("SLURM_STEP_TASKS_PER_NODE", "1000(x2),3", 1);
        std::_Exit(ranks_on_this_node() == 1000 ? usable_cores() : 0);
      },
      ::testing::ExitedWithCode(1), "");
}

TEST(cpus, slurm_lists_task_counts_in_node_order) {
  const auto ranks = [](const char* counts, const char* node) {
    setenv("SLURM_STEP_TASKS_PER_NODE", counts, 1);
    if (node != nullptr) setenv("SLURM_NODEID", node, 1);
    const int found = ranks_on_this_node();
    unsetenv("SLURM_STEP_TASKS_PER_NODE");
    unsetenv("SLURM_NODEID");
    return found;
  };
  EXPECT_EQ(ranks("2,8(x2),3", "0"), 2);
  EXPECT_EQ(ranks("2,8(x2),3", "1"), 8);
  EXPECT_EQ(ranks("2,8(x2),3", "2"), 8);
  EXPECT_EQ(ranks("2,8(x2),3", "3"), 3);
  for (const char* unknown : {"4", "-1", "", "first", static_cast<const char*>(nullptr)}) {
    EXPECT_EQ(ranks("2(x2),8,3", unknown), 8);
  }
  for (const char* broken : {"", ",", "(x", "many", "-3"}) EXPECT_EQ(ranks(broken, "0"), 1);
}

TEST(numa, finds_a_devices_node_only_where_there_are_several) {
  const testing::temporary_dir root;
  root.write("sys/bus/pci/devices/0000:3b:00.0/numa_node", "1\n");
  root.write("sys/devices/system/node/node1/cpulist", "16-31\n");
  root.write("sys/devices/system/node/online", "0\n");
  EXPECT_FALSE(node_of_pci_device("0000:3B:00.0", root.path()));
  root.write("sys/devices/system/node/online", "0-1\n");
  const auto node = node_of_pci_device("0000:3B:00.0", root.path());
  ASSERT_TRUE(node);
  EXPECT_EQ(node->id, 1);
  EXPECT_EQ(node->cpus.count(), 16);
  EXPECT_EQ(cpus_near(node, 17), cpu_mask::of_this_thread());
}

}  // namespace headrace::os
