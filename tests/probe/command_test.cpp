#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "machine/profile_store.hpp"
#include "os/files.hpp"
#include "os/units.hpp"
#include "support/command.hpp"
#include "support/temporary_dir.hpp"

namespace headrace::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class probe_command : public ::testing::Test {
 protected:
  command_result probe(std::vector<std::string> arguments, environment_changes environment = {}) {
    arguments.insert(arguments.begin(), "probe");
    environment.insert({{"XDG_CACHE_HOME", folder / "cache"},
                        {"FAKE_CUDA_CALLS", folder / "calls"},
                        {"HEADRACE_PROBE_LARGEST", "4M"}});
    return run_headrace(arguments, environment);
  }

  json probe_json(std::vector<std::string> arguments, const environment_changes& environment = {}) {
    arguments.insert(arguments.end(), {"--json", "-"});
    const command_result result = probe(arguments, environment);
    EXPECT_TRUE(result.succeeded()) << result;
    return json::parse(result.output);
  }

  std::string calls() { return os::read_file(folder / "calls").value_or(""); }

  temporary_dir folder;
};

TEST_F(probe_command, bills_each_cost_to_its_own_field_and_saves_the_profile) {
  const json result = probe_json({}, {{"FAKE_CUDA_DELAY",
                                       "cuInit:20000,context:10000,cuMemFree:2000,"
                                       "cuMemHostAlloc:3000,pageable-mib:2000"}});
  const machine::profile costs = machine::read_profile(result["profile_path"]);
  EXPECT_EQ(json::parse(machine::profile_to_json(costs)), result["profile"]);
  EXPECT_EQ(costs.gpu_name, "Fake discrete GPU");
  EXPECT_GE(costs.init_seconds, 0.02);
  EXPECT_GE(costs.context_seconds, 0.01);
  EXPECT_GE(costs.one_connection_context_seconds, 0.01);
  EXPECT_GT(costs.exit_seconds, 0);
  EXPECT_GT(costs.one_connection_exit_seconds, 0);
  EXPECT_GT(costs.quick_exit_seconds, 0);
  EXPECT_GE(costs.device_alloc.seconds_for(16 * mib), 0.002);
  EXPECT_GE(costs.driver_pin.seconds_for(4 * kib), 0.003);
  EXPECT_GE(costs.upload.pageable.seconds_for(4 * mib), 0.008);
  EXPECT_GE(costs.pageable_untouched_download.seconds_for(4 * mib), 0.008);
  EXPECT_EQ(costs.upload.staged.empty(), costs.cores < 2);
  EXPECT_EQ(result["break_even"].size(), costs.driver_pin.points.size());
  EXPECT_THAT(calls(), Not(HasSubstr("cuMemAllocManaged")));
  EXPECT_EQ(result["managed"], nullptr);
}

TEST_F(probe_command, prints_tables_and_answers_and_writes_a_page) {
  const command_result result = probe({"--no-save", "--html", folder / "page.html"});
  ASSERT_TRUE(result.succeeded()) << result;
  for (const char* part : {"Start-up takes", "cudaMallocHost", "Upload, GB/s",
                           "Transfers until pinning pays", "Which memory to use"}) {
    EXPECT_THAT(result.output, HasSubstr(part));
  }
  EXPECT_THAT(os::read_file(folder / "page.html").value_or(""), HasSubstr("Fake discrete GPU"));
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
}

TEST_F(probe_command, measures_managed_memory_when_asked) {
  const json managed =
      probe_json({"--managed"}, {{"FAKE_CUDA_DELAY", "page-fault:100"}})["managed"];
  EXPECT_GE(managed["unprepared_seconds"], 64 * 100e-6);
  EXPECT_GT(managed["prefetched_seconds"], 0);
}

TEST_F(probe_command, leaves_out_what_a_shared_memory_gpu_cannot_do) {
  const json result = probe_json(
      {"--managed"}, {{"FAKE_CUDA_DEVICE", "tx2"}, {"FAKE_CUDA_DELAY", "maintenance:2000"}});
  EXPECT_EQ(result["profile"]["fast_pin"], json::array());
  EXPECT_EQ(result["profile"]["upload"]["staged"], json::array());
  EXPECT_EQ(result["managed"]["prefetched_seconds"], nullptr);
  EXPECT_GE(result["managed"]["launch_beside_idle_seconds"], 0.002);
  EXPECT_EQ(result["advice"], probe_json({"--device", "tx2"})["advice"]);
}

TEST_F(probe_command, shrinks_to_fit_a_gpu_that_is_nearly_full) {
  const json result = probe_json({"--largest", "1G"}, {{"FAKE_CUDA_MEMORY", "40M"}});
  EXPECT_EQ(result["profile"]["upload"]["pinned"].back()["bytes"], 4 * mib);
}

TEST_F(probe_command, answers_for_a_named_device_without_the_driver) {
  const command_result result = probe({"--device", "TX2"});
  EXPECT_TRUE(result.succeeded()) << result;
  EXPECT_THAT(result.output, HasSubstr("CPU reads often: managed memory"));
  EXPECT_THAT(result.output, HasSubstr("even an unused one"));
  EXPECT_EQ(calls(), "");
}

TEST_F(probe_command, names_the_cause_of_each_failure_in_one_line) {
  const auto expect_refusal = [](const command_result& result, int status, const char* cause) {
    EXPECT_EQ(result.exit_code, status) << result;
    EXPECT_THAT(result.errors, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(result.errors, '\n'), 1) << result;
  };
  expect_refusal(probe({}, {{"FAKE_CUDA_DEVICE", "none"}}), 1, "no GPU");
  expect_refusal(probe({}, {{"FAKE_CUDA_MEMORY", "8M"}}), 1, "too little memory");
  expect_refusal(probe({"--device", "3"}), 1, "no GPU 3");
  expect_refusal(probe({"--device", "tx3"}), 2, "tx2");
  expect_refusal(probe({"--largest", "lots"}), 2, "--largest");
  expect_refusal(probe({"--json", folder / "missing/out.json"}), 2, "cannot write");
  expect_refusal(probe({"--device", "orin", "--html", folder / "page.html"}), 2, "--html");
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));

  folder.write("cache", "a file where the folder should be");
  expect_refusal(probe({"--json", folder / "out.json"}), 1, "cannot save");
  EXPECT_TRUE(std::filesystem::exists(folder / "out.json"));
}

}  // namespace
}  // namespace headrace::testing
