// A random program sees the same with and without `run`, while another process uses the GPU.
// HEADRACE_STRESS_SEED and HEADRACE_STRESS_OPERATIONS choose another.
// See Note [The random program].

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "os/cpus.hpp"
#include "os/mapping.hpp"
#include "stress/comparison.hpp"
#include "text/shell.hpp"

namespace headrace::testing {
namespace {

std::string setting_or(const char* variable, const char* usual) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr ? chosen : usual;
}

// Never under `run`, whose counts must be the random program's alone.
class neighbour_process {
 public:
  neighbour_process()
      : input_(popen(text::shell_word(test_program("stress_neighbour")).c_str(), "we")) {
    if (input_ == nullptr) throw std::runtime_error("cannot start the neighbour");
  }
  neighbour_process(const neighbour_process&) = delete;
  neighbour_process& operator=(const neighbour_process&) = delete;
  ~neighbour_process() { EXPECT_EQ(pclose(input_), 0) << "the neighbour failed"; }

 private:
  std::FILE* input_;
};

counted_run compare_random_program(const char* usual_operations,
                                   const environment_changes& environment) {
  const std::string seed = setting_or("HEADRACE_STRESS_SEED", "1");
  const words program{test_program("stress_random"), seed,
                      setting_or("HEADRACE_STRESS_OPERATIONS", usual_operations)};
  const neighbour_process neighbour;
  const command_result plain = run_command(program, environment);
  if (!plain.succeeded()) throw std::runtime_error("the plain program failed: " + plain.errors);
  const std::size_t surprise = plain.output.find("unexpected");
  EXPECT_EQ(surprise, std::string::npos) << plain.output.substr(surprise, 60);

  counted_run faster(program, environment);
  EXPECT_TRUE(faster.succeeded()) << faster.errors;
  const std::string report = differences(plain.output, faster.output);
  EXPECT_TRUE(report.empty()) << report;
  std::cout << "seed " << seed << ", " << plain.output.substr(plain.output.rfind("operations"))
            << "seconds " << plain.wall_seconds << " plain, " << faster.wall_seconds
            << " under run\n";
  return faster;
}

}  // namespace

TEST(differential, a_random_program_sees_the_same_under_run) {
  const counted_run faster = compare_random_program(on_fake_driver() ? "3600" : "1000000", {});
  for (const auto& [counter, possible] :
       {std::pair("device_reuses", true),
        {"pinned_reuses", true},
        {"fast_pins", os::offers_huge_pages(4 * mib, os::on_fork::share)},
        {"staged_copies", os::usable_cores() > 1}}) {
    std::cout << counter << ' ' << faster.count(counter) << '\n';
    EXPECT_TRUE(faster.count(counter) > 0 || !possible) << counter << " went untested";
  }
}

TEST(differential, and_on_early_cuda_12_with_late_streams) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  const counted_run faster = compare_random_program(
      "1800", {{"FAKE_CUDA_VERSION", "12000"}, {"FAKE_CUDA_LATENESS", "50"}});
  EXPECT_GT(faster.count("device_reuses"), 0);
}

}  // namespace headrace::testing
