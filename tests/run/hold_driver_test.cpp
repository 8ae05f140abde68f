#include <filesystem>

#include "run/helpers.hpp"

namespace headrace::testing {
namespace {

// Sets `holder` to the process id of this run's holder, once that has loaded the driver.
const std::string await_holder = R"sh(
  for try in $(seq 1000); do
    for holder in $(grep -hs "(headrace-hold) " /proc/[0-9]*/stat | cut -d' ' -f1); do
      parent=$(cut -d' ' -f4 /proc/$holder/stat)
      [ $parent = $PPID ] || grep -qsx "Pid:.$$" /proc/$parent/fdinfo/* || continue
      grep -qs libcuda.so /proc/$holder/maps && break 2
    done
    holder=; sleep 0.01
  done
)sh";

}  // namespace

TEST(hold_driver, holds_it_beside_the_program_and_no_longer) {
  const auto result = run_with({"--hold-driver"}, {"sh", "-c", await_holder + "printf %s $holder"});
  ASSERT_NE(result.output, "");
  EXPECT_FALSE(std::filesystem::exists("/proc/" + result.output));
}

TEST(hold_driver, outlasts_a_signal_that_the_program_may_survive) {
  const auto result = run_with(
      {}, {"sh", "-c", await_holder + "kill $holder; sleep 0.05; cut -d' ' -f3 /proc/$holder/stat"},
      {{"HEADRACE_HOLD_DRIVER", "1"}});
  EXPECT_THAT(result.output, ::testing::MatchesRegex("[RSD]\n"));
}

TEST(hold_driver, suits_a_program_that_forks_and_sets_variables_first) {
  const auto result =
      run_steps({"--hold-driver"}, {"CUDA_VISIBLE_DEVICES=0", "fork", "start", "work"});
  EXPECT_EQ(result.output, "right\n");
  EXPECT_TRUE(result.succeeded());
}

TEST(hold_driver, leaves_the_exit_status_and_descriptors_alone_with_or_without_a_gpu) {
  const words program{"sh", "-c", "ls /proc/self/fd; exit 7"};
  for (const char* device : {"discrete", "none"}) {
    const auto result = run_with({"--hold-driver"}, program, {{"FAKE_CUDA_DEVICE", device}});
    EXPECT_EQ(result.output, run_with({}, program).output);
    EXPECT_EQ(result.exit_code, 7);
  }
}

}  // namespace headrace::testing
