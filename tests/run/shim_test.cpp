// `run` and `record` through a libcuda.so.1 that only forwards, as under WSL 2.

#include <fstream>

#include "run/helpers.hpp"
#include "support/temporary_dir.hpp"
#include "trace/file.hpp"

namespace headrace::testing {

// The parameter says when the shim looks the driver's functions up.
class through_a_shim : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { HEADRACE_ONLY_ON_FAKE_DRIVER(); }

  struct program {
    words command;
    long allocations;
  };

  static std::vector<program> programs() {
    std::vector<program> all = {{{test_program("run_steps"), "start", "work"}, 8},
                                {{test_program("run_steps_unlinked")}, 5},
                                {{test_program("run_resolving"), "cuInit"}, 5}};
    if (GetParam() != "init") {
      for (const char* first : {"cuGetProcAddress", "cuDriverGetVersion"}) {
        all.push_back({{test_program("run_resolving"), first}, 5});
      }
    }
    // A deadlock then fails the test instead of holding it.
    for (program& each : all) each.command.insert(each.command.begin(), {"timeout", "60"});
    return all;
  }

  static long device_allocations_in(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    const trace::recording recorded = trace::read_trace([&](std::span<char> into) {
      file.read(into.data(), std::ssize(into));
      return static_cast<std::size_t>(file.gcount());
    });
    long count = 0;
    recorded.events.for_each([&](const trace::event& each) {
      count +=
          each.kind == trace::event_kind::allocate && each.memory == trace::memory_kind::device;
    });
    return count;
  }

  environment_changes environment = {
      {"LD_LIBRARY_PATH", build_dir() / "fake-driver" / ("shim-" + GetParam())}};
};

TEST_P(through_a_shim, run_sees_each_call_once) {
  for (const program& each : programs()) {
    SCOPED_TRACE(each.command.back());
    const auto result = run_with({"--json", "-"}, each.command, environment);
    ASSERT_TRUE(result.succeeded()) << result;
    EXPECT_THAT(result.errors, Not(HasSubstr("older than")));
    EXPECT_EQ(figure(result, "cuda_processes"), 1);
    EXPECT_EQ(figure(result, "device_allocations"), each.allocations);
    EXPECT_GT(figure(result, "device_reuses"), 0);
  }
}

TEST_P(through_a_shim, record_sees_each_call_once) {
  for (const program& each : programs()) {
    SCOPED_TRACE(each.command.back());
    const temporary_dir folder;
    words arguments = {"record", "--cupti", "off", "-o", folder / "app.hrt", "--"};
    arguments.insert(arguments.end(), each.command.begin(), each.command.end());
    const auto result = run_headrace(arguments, environment);
    ASSERT_TRUE(result.succeeded()) << result;
    EXPECT_EQ(device_allocations_in(folder / "app.hrt"), each.allocations);
  }
}

TEST_P(through_a_shim, a_warm_start_may_make_the_first_call) {
  const auto result =
      run_steps({"--json", "-", "--warm-start"}, {"pause", "start", "work"}, environment);
  EXPECT_THAT(result.errors, ::testing::StartsWith("right\n"));
  EXPECT_EQ(figure(result, "device_allocations"), 8);
}

TEST_P(through_a_shim, an_old_driver_is_called_old) {
  environment["FAKE_CUDA_BEHIND_SHIM"] = build_dir() / "fake-driver/cuda11/libcuda.so.1";
  const auto result = run_steps({}, {"start", "work"}, environment);
  EXPECT_EQ(result.output, "right\n");
  EXPECT_THAT(result.errors, HasSubstr("older than CUDA 12; passing every call through"));
}

TEST_P(through_a_shim, a_missing_driver_is_not_called_old) {
  environment["FAKE_CUDA_BEHIND_SHIM"] = build_dir() / "no-such-driver";
  const auto result = run_steps({}, {"start"}, environment);
  EXPECT_EQ(result.output, "error 3\n");
  EXPECT_THAT(result.errors, Not(HasSubstr("older than")));
}

INSTANTIATE_TEST_SUITE_P(look_ups_in, through_a_shim,
                         ::testing::Values("constructor", "first_call", "init"),
                         [](const auto& test) { return test.param; });

}  // namespace headrace::testing
