#include <gmock/gmock.h>

#include <headrace/error.hpp>
#include <nlohmann/json.hpp>

#include "machine/profile_store.hpp"
#include "os/units.hpp"
#include "support/temporary_dir.hpp"

namespace headrace::machine {
namespace {

using ::testing::HasSubstr;

class store : public ::testing::Test {
 protected:
  store() { setenv("XDG_CACHE_HOME", cache.path().c_str(), 1); }

  static profile profile_of(const char* name, int driver_version) {
    profile costs = typical_profile();
    costs.gpu_name = name;
    costs.driver_version = driver_version;
    costs.init_seconds = 0.75;
    return costs;
  }

  testing::temporary_dir cache;
};

TEST_F(store, finds_a_saved_profile_for_the_same_gpu_and_driver_only) {
  const profile saved = profile_of("NVIDIA H200", 12040);
  EXPECT_EQ(save_profile(saved), cache / "headrace/nvidia-h200-cuda-12.4.json");
  const found_profile found = find_profile("NVIDIA H200", 12040);
  EXPECT_TRUE(found.costs.measured);
  EXPECT_EQ(found.costs.init_seconds, 0.75);
  EXPECT_EQ(found.costs.upload.staged.at(0).time.seconds_for(5 * mib),
            saved.upload.staged.at(0).time.seconds_for(5 * mib));
  EXPECT_EQ(profile_to_json(found.costs), profile_to_json(saved));

  EXPECT_FALSE(find_profile("NVIDIA H200", 13000).costs.measured);
  EXPECT_FALSE(find_profile("NVIDIA H100", 12040).costs.measured);
  EXPECT_EQ(find_profile("NVIDIA H100", 12040).problem, "");
}

TEST_F(store, reads_a_profile_that_lacks_the_time_of_exit) {
  auto whole = nlohmann::json::parse(profile_to_json(typical_profile()));
  EXPECT_GT(profile_from_json(whole.dump()).exit_seconds, 0);
  whole.erase("exit_seconds");
  whole.erase("quick_exit_seconds");
  whole.erase("one_connection_exit_seconds");
  EXPECT_EQ(profile_from_json(whole.dump()).exit_seconds, 0);
}

TEST_F(store, takes_the_newest_driver_when_none_is_named) {
  for (const int version : {12090, 13000, 12040}) save_profile(profile_of("GPU", version));
  save_profile(profile_of("GPU 2", 13010));
  EXPECT_EQ(find_profile("GPU", 0).costs.driver_version, 13000);
}

TEST_F(store, keeps_any_gpu_name_inside_its_folder) {
  EXPECT_EQ(std::filesystem::path(save_profile(profile_of("../../a/b", 13000))).parent_path(),
            cache / "headrace");
}

TEST_F(store, falls_back_to_the_typical_profile_and_says_why) {
  const auto problem_with = [&](const std::string& text) {
    cache.write("headrace/gpu-cuda-13.0.json", text);
    const found_profile found = find_profile("GPU", 13000);
    EXPECT_FALSE(found.costs.measured);
    return found.problem;
  };
  const std::string good = profile_to_json(typical_profile());
  const auto changed = [&](const char* pointer, const nlohmann::json& value) {
    auto whole = nlohmann::json::parse(good);
    whole[nlohmann::json::json_pointer(pointer)] = value;
    return whole.dump();
  };
  EXPECT_THAT(problem_with(good.substr(0, good.size() / 2)), HasSubstr("damaged"));
  EXPECT_THAT(problem_with(std::string(100'000, '[')), HasSubstr("not a profile"));
  EXPECT_THAT(problem_with(changed("/schema", 2)), HasSubstr("another version"));
  EXPECT_THAT(problem_with(changed("/cores", "many")), HasSubstr("cores"));
  EXPECT_THAT(problem_with(changed("/driver_pin/1/bytes", 1)), HasSubstr("sizes do not rise"));
  EXPECT_THAT(problem_with(changed("/upload/pinned/0/seconds", -1)), HasSubstr("negative"));
  EXPECT_TRUE(profile_from_json(changed("/from_a_later_release", 1)).measured);
}

}  // namespace
}  // namespace headrace::machine
