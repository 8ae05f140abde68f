// Finding CUPTI, reading its records, and giving it up to the program.

#include <set>

#include "recorded.hpp"

namespace headrace::testing {
namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using trace::event_kind;

class cupti : public recording_test {
 protected:
  std::string copy_of_fake(const char* library, const char* place) {
    const std::filesystem::path copy = folder / place;
    std::filesystem::create_directories(copy.parent_path());
    std::filesystem::copy_file(build_dir() / "fake-driver" / library, copy);
    return copy;
  }
};

TEST_F(cupti, joins_every_kernel_to_its_launch_over_several_buffers) {
  const trace::recording run = trace_of("many_kernels");
  std::set<std::uint32_t> launched;
  std::set<std::uint32_t> ran;
  for (const auto& each : events_of(run, event_kind::launch)) launched.insert(each.correlation);
  for (const auto& each : events_of(run, event_kind::gpu_kernel)) ran.insert(each.correlation);
  EXPECT_EQ(launched.size(), 3000);
  EXPECT_EQ(launched, ran);
  EXPECT_THAT(run.gaps, IsEmpty());
}

TEST_F(cupti, says_when_cupti_could_not_time_the_work) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment["FAKE_CUPTI_UNTIMED"] = "1";
  const trace::recording run = trace_of("many_kernels");
  EXPECT_THAT(events_of(run, event_kind::gpu_kernel), IsEmpty());
  EXPECT_THAT(run.gaps, Contains(Field(&trace::gap::why, HasSubstr("CUPTI dropped"))));
}

TEST_F(cupti, follows_cuptis_clock_when_that_is_set) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  const trace::recording run = trace_of("outlives_a_clock_change");
  EXPECT_LT(events_of(run, event_kind::gpu_kernel).at(0).start_ns,
            events_of(run, event_kind::device_wait).at(0).end_ns);
}

TEST_F(cupti, reads_no_records_of_a_cupti_that_it_does_not_know) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  for (const auto& [version, known] :
       {std::pair("17", false), {"18", true}, {"130501", true}, {"140000", false}}) {
    environment["FAKE_CUPTI_VERSION"] = version;
    const trace::recording run = trace_of("brief", {"--force"});
    EXPECT_EQ(run.shows.gpu_activity, known) << version;
    EXPECT_EQ(run.gaps.empty(), known) << version;
  }
}

TEST_F(cupti, says_that_a_named_library_is_not_cupti) {
  EXPECT_THAT(trace_of("brief", {"--cupti", recorded_programs()}).gaps,
              Contains(Field(&trace::gap::why, HasSubstr("is not CUPTI"))));
}

TEST_F(cupti, steps_aside_for_the_programs_own_profiler) {
  environment["PROFILER"] = "libcupti.so.13";
  const trace::recording run = trace_of("profiles_itself");
  EXPECT_TRUE(run.process->own_profiler);
  EXPECT_EQ(events_of(run, event_kind::gpu_kernel).size(), 1);
  const analysis::result result = analysis::analyze(run, machine::typical_profile());
  EXPECT_THAT(result.not_checked, Contains(Field(&trace::gap::why, HasSubstr("stepped aside"))));
  EXPECT_GT(result.totals.split.kernel_wait, result.totals.split.allocation)
      << "the later free is still seen to wait";
}

TEST_F(cupti, a_copy_that_the_program_loads_later_gets_its_calls) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment["PROFILER"] = copy_of_fake("libcupti.so.13", "own/libcupti.so.13");
  EXPECT_TRUE(trace_of("profiles_itself_from_an_extension").process->own_profiler);
}

TEST_F(cupti, is_found_where_pythons_wheels_put_it) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment["FAKE_CUDA_VERSION"] = "12080";
  // Any library will do for the runtime, since only its place counts.
  environment["RUNTIME"] = copy_of_fake("libnvidia-ml.so.1", "cuda_runtime/lib/libcudart.so.12");
  if (trace_of("brings_its_runtime").shows.gpu_activity) GTEST_SKIP() << "CUPTI 12 is installed";
  for (const char* place : {"cuda_cupti/lib/libcupti.so.12", "cuda_runtime/lib/libcupti.so.12"}) {
    const std::string library = copy_of_fake("libcupti.so.13", place);
    EXPECT_TRUE(trace_of("brings_its_runtime", {"--force"}).shows.gpu_activity) << place;
    std::filesystem::remove(library);
  }
}

TEST_F(cupti, joins_a_copy_between_gpus_to_its_call) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment["FAKE_CUPTI_PEER_COPIES"] = "1";
  const trace::recording run = trace_of("copies_to_a_peer");
  const auto copies = events_of(run, event_kind::gpu_copy);
  ASSERT_EQ(copies.size(), 1);
  EXPECT_EQ(copies[0].bytes, 1 << 20);
  EXPECT_EQ(copies[0].direction, trace::copy_direction::on_device);
  EXPECT_EQ(copies[0].correlation, events_of(run, event_kind::copy).at(0).correlation);
}

}  // namespace
}  // namespace headrace::testing
