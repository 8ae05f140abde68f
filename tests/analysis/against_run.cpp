// Holds the replay to the real thing: the calls that it predicts `run` takes over are those that
// `run` counts. See Note [Predicting by replay].

#include <nlohmann/json.hpp>

#include "os/cpus.hpp"
#include "os/mapping.hpp"
#include "os/units.hpp"
#include "record/recorded.hpp"

namespace headrace::testing {
namespace {

class prediction : public recording_test, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    environment["FAKE_CUDA_DEVICE"] = GetParam();
    environment["XDG_CACHE_HOME"] = (folder / "no-profiles").string();
  }

  static bool is_discrete() { return GetParam() == std::string_view("discrete"); }

  /// Without the self-check, which judges by the clock.
  nlohmann::json counted(const std::string& program) {
    const std::string path = folder / "run.json";
    const command_result done =
        run_headrace({"run", "--no-self-check", "--json", path, "--", recorded_programs(), program},
                     environment);
    EXPECT_TRUE(done.succeeded()) << done.errors;
    return nlohmann::json::parse(std::ifstream(path));
  }
};

TEST_P(prediction, of_device_reuses) {
  const std::uint64_t predicted = explain("allocate_per_frame").taken_over.device_reuses;
  EXPECT_EQ(predicted, 398);
  // The replay does not know when a block is still being zeroed, which costs `run` a few.
  const std::uint64_t reused = counted("allocate_per_frame")["device_reuses"];
  EXPECT_LE(reused, predicted);
  EXPECT_GE(reused, predicted * 9 / 10);
  EXPECT_EQ(explain("allocate_many_and_keep", {"-f"}).taken_over.device_reuses, 0);
  EXPECT_EQ(counted("allocate_many_and_keep")["device_reuses"], 0);
}

TEST_P(prediction, of_pinned_reuses) {
  const std::uint64_t predicted = explain("pin_per_transfer").taken_over.pinned_reuses;
  EXPECT_GT(predicted, 0);
  EXPECT_EQ(counted("pin_per_transfer")["pinned_reuses"], predicted);
}

TEST_P(prediction, of_fast_pins) {
  const std::uint64_t predicted = explain("pin_for_one_transfer").taken_over.fast_pins;
  EXPECT_EQ(predicted > 0, is_discrete());
  const std::uint64_t pinned = counted("pin_for_one_transfer")["fast_pins"];
  if (predicted > 0 && !os::offers_huge_pages(64 * mib, os::on_fork::share)) {
    GTEST_SKIP() << "this kernel has no shared huge pages, which a trace does not show";
  }
  EXPECT_EQ(pinned, predicted);
}

TEST_P(prediction, of_staged_copies) {
  const std::uint64_t predicted = explain("pageable_frames").taken_over.staged_copies;
  EXPECT_EQ(predicted > 0, is_discrete() && os::usable_cores() > 1);
  EXPECT_EQ(counted("pageable_frames")["staged_copies"], predicted);
}

INSTANTIATE_TEST_SUITE_P(, prediction, ::testing::Values("discrete", "orin"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace headrace::testing
