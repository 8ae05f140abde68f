#include "script.hpp"

namespace headrace::analysis {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using trace::event_kind;

using startup = script;

TEST_F(startup, a_warm_start_gains_no_more_than_the_host_work_before_it) {
  pause(30);
  start_cuda();
  for (std::uint32_t stream = 1; stream <= 8; ++stream) launch(1, stream);
  pause(500);
  EXPECT_NEAR(*found("startup").seconds_saved, 0.030, 1e-6);
  EXPECT_THAT(last.advised.flags(), ElementsAre("--warm-start"));
}

TEST_F(startup, both_flags_together_gain_no_more_than_it_took) {
  pause(900);
  start_cuda();
  launch(1);
  EXPECT_NEAR(found("startup").seconds_saved_by_run, 0.203, 1e-6);
  EXPECT_THAT(last.advised.flags(), ElementsAre("--warm-start", "--connections", "1"));
}

TEST_F(startup, one_connection_gains_at_exit_too_but_no_finding_claims_that) {
  start_cuda();
  launch(1);
  EXPECT_NEAR(found("startup").seconds_saved_by_run, 0.054, 1e-6);
  EXPECT_NEAR(last.start.exit_seconds, by_narrow_exit, 1e-6);
  EXPECT_NEAR(last.seconds_saved_by_run, 0.054 + by_quick_exit + by_narrow_exit, 1e-6);
}

TEST_F(startup, the_exit_counts_and_is_quick_unless_much_memory_is_held) {
  start_cuda();
  EXPECT_NEAR(analyzed().totals.with_exit_seconds(), now_ms / 1e3 + 0.082, 1e-6);
  EXPECT_NEAR(last.start.quick_exit_seconds, by_quick_exit, 1e-6);
  call("cuMemAlloc", 1, {.bytes = 4 * gib, .address = 0x1000});
  EXPECT_EQ(analyzed().start.quick_exit_seconds, 0);
  EXPECT_NEAR(last.start.exit_seconds, 0.032, 1e-6);
}

TEST_F(startup, standby_gains_all_of_the_start_and_the_exit_where_a_warm_start_is_safe) {
  start_cuda();
  launch(1);
  const double lost = found("startup").seconds_lost;
  EXPECT_NEAR(last.seconds_saved_by_standby(), lost + last.totals.exit_seconds, 1e-6);
  recorded.process->forked_before_cuda = true;
  EXPECT_EQ(analyzed().seconds_saved_by_standby(), 0);
}

TEST_F(startup, a_context_that_was_destroyed_in_the_trace_is_not_counted_again_at_exit) {
  start_cuda();
  call("cuDevicePrimaryCtxReset", 50);
  EXPECT_NEAR(analyzed().totals.exit_seconds, 0.032, 1e-6);
}

TEST_F(startup, fewer_connections_shorten_a_teardown_that_the_program_asks_for) {
  start_cuda();
  launch(1);
  call("cuDevicePrimaryCtxReset", 50);
  EXPECT_NEAR(analyzed().start.exit_seconds, 0.032, 1e-6);
  EXPECT_NEAR(last.start.quick_exit_seconds, last.totals.exit_seconds, 1e-6);
}

TEST_F(startup, a_failed_kernel_rules_out_a_quick_exit_until_the_context_is_reset) {
  start_cuda();
  launch(1);
  call("cuCtxSynchronize", 1, {.flags = trace::flag::failed});
  EXPECT_EQ(analyzed().start.quick_exit_seconds, 0);
  call("cuDevicePrimaryCtxReset", 50);
  EXPECT_GT(analyzed().start.quick_exit_seconds, 0);
}

TEST_F(startup, a_few_streams_get_a_connection_each_and_so_do_idle_ones) {
  start_cuda();
  for (int i = 0; i < 3; ++i) call("cuStreamCreate", 0.02);
  launch(1, 1);
  EXPECT_THAT(analyzed().advised.flags(), ElementsAre("--connections", "1"));
  launch(1, 2);
  EXPECT_NEAR(found("startup").seconds_saved_by_run, 0.054 / 4, 1e-6);
  EXPECT_THAT(last.advised.flags(), ElementsAre("--connections", "4"));
  for (int i = 0; i < 30; ++i) call("cuStreamCreateWithPriority", 0.02);
  EXPECT_THAT(analyzed().advised.flags(), IsEmpty());
}

TEST_F(startup, five_connections_or_more_are_no_quicker_than_the_default) {
  start_cuda();
  for (int stream = 1; stream <= 3; ++stream) {
    call("cuStreamCreate", 0.02);
    launch(1, stream);
  }
  for (int needed = 5; needed <= 8; ++needed) {
    call("cuStreamCreate", 0.02);
    EXPECT_THAT(analyzed().advised.flags(), IsEmpty()) << needed;
    EXPECT_NEAR(last.seconds_saved_by_run, by_quick_exit, 1e-6) << needed;
  }
}

TEST_F(startup, a_stream_that_only_waits_needs_a_connection_too) {
  start_cuda();
  call("cuStreamWaitEvent", 0.002, {.stream = 1});
  launch(1, 2);
  EXPECT_THAT(analyzed().advised.flags(), ElementsAre("--connections", "2"));
}

TEST_F(startup, a_held_driver_hides_behind_loading_and_where_a_warm_start_is_unsafe) {
  recorded.process->loading_ns = ns(60);
  pause(20);
  start_cuda();
  EXPECT_NEAR(found("startup").seconds_saved_by_run, 0.054 + 0.020 + 0.060, 1e-6);
  EXPECT_THAT(last.advised.flags(),
              ElementsAre("--warm-start", "--connections", "1", "--hold-driver"));
  recorded.process->own_context = true;
  EXPECT_NEAR(measured(found("startup"), "hold_driver_seconds"), 0.080, 1e-6);
  recorded.process->visible_devices = 2;
  EXPECT_THAT(analyzed().advised.flags(), ElementsAre("--connections", "1"));
}

TEST_F(startup, work_between_the_driver_and_the_context_earns_the_flag_but_no_promise) {
  pause(2);
  call("cuInit", 100);
  pause(200);
  call("cuDevicePrimaryCtxRetain", 103);
  EXPECT_NEAR(measured(found("startup"), "warm_start_seconds"), 0.002, 1e-6);
  EXPECT_THAT(last.advised.flags(), Contains("--warm-start"));
}

TEST_F(startup, a_few_milliseconds_of_host_work_are_not_worth_a_warm_start) {
  pause(6);
  start_cuda();
  EXPECT_THAT(analyzed().advised.flags(), Not(Contains("--warm-start")));
}

TEST_F(startup, is_no_warm_up_on_a_main_thread_whose_workers_do_the_rest) {
  recorded.process_id = 1;
  start_cuda();
  thread = 2;
  launch(1);
  EXPECT_NEAR(found("startup").seconds_lost, 0.203, 1e-6);
  recorded.process_id = 2;
  EXPECT_THAT(finding_ids(), IsEmpty()) << "now it is";
}

TEST_F(startup, is_no_warm_up_on_a_helper_that_only_makes_the_context) {
  recorded.process_id = 1;
  call("cuInit", 100);
  thread = 2;
  call("cuDevicePrimaryCtxRetain", 103);
  thread = 1;
  launch(1);
  EXPECT_NEAR(found("startup").seconds_lost, 0.203, 1e-6);
}

TEST_F(startup, python_is_not_told_to_rebuild) {
  recorded.program = "/usr/bin/python3.12";
  pause(300);
  start_cuda();
  on_gpu(event_kind::compile, 1, 100);
  call("cuLibraryLoadData", 110);
  EXPECT_THAT(found("startup").fix,
              AllOf(HasSubstr("CUDA_CACHE_PATH"), Not(HasSubstr("-arch")), Not(HasSubstr("::"))));
}

TEST_F(startup, one_connection_is_withheld_from_graphs) {
  start_cuda();
  call("cuGraphLaunch", 0.01, {.stream = 1});
  EXPECT_THAT(analyzed().advised.flags(), IsEmpty());
}

TEST_F(startup, a_warm_start_names_the_gpu_and_a_program_that_loads_cuda_late) {
  recorded.program = "/usr/bin/python3";
  recorded.process->cuda_settings["CUDA_DEVICE_MAX_CONNECTIONS"] = "32";
  recorded.stacks.push_back({{.function = "init", .module = "/lib/libtorch.so"}});
  pause(300);
  call("cuDevicePrimaryCtxRetain", 100, {.stack = 1, .device = 1});
  EXPECT_THAT(analyzed().advised.flags(),
              ElementsAre("--warm-start", "--warm-device", "1", "--warm-program", "python3"));
}

TEST_F(startup, a_warm_start_is_withheld_from_a_program_that_forks_first) {
  recorded.process->cuda_settings["CUDA_DEVICE_MAX_CONNECTIONS"] = "32";
  recorded.process->forked_before_cuda = true;
  pause(300);
  call("cuDevicePrimaryCtxRetain", 100);
  EXPECT_NEAR(*found("startup").seconds_saved, 0.1, 1e-6);
  EXPECT_NEAR(last.seconds_saved_by_run, by_quick_exit, 1e-6);
  EXPECT_THAT(last.advised.flags(), IsEmpty());
}

TEST_F(startup, a_warm_start_is_withheld_from_a_program_that_profiles_itself) {
  recorded.process->own_profiler = true;
  pause(300);
  call("cuDevicePrimaryCtxRetain", 100);
  EXPECT_THAT(analyzed().advised.flags(), ::testing::Not(::testing::Contains("--warm-start")));
}

TEST_F(startup, compiling_is_told_from_the_launch_that_it_hides_in) {
  start_cuda();
  on_gpu(event_kind::compile, 1, 400);
  call("cuLaunchKernel", 410, {.address = 1});
  call("cuLaunchKernel", 1, {.address = 1});
  const finding slow = found("startup");
  EXPECT_NEAR(measured(slow, "jit_seconds"), 0.4, 1e-6);
  EXPECT_NEAR(measured(slow, "module_seconds"), 0.01, 1e-6);
  EXPECT_THAT(slow.fix, HasSubstr("-arch=sm_90"));
}

TEST_F(startup, is_the_excess_of_a_first_call_over_the_next) {
  make_foreign();
  call("cudaGetDeviceCount", 0.01);
  call("cudaHostAlloc", 340);
  call("cudaHostAlloc", 180);
  EXPECT_NEAR(found("startup").seconds_lost, 0.160, 1e-6);
  EXPECT_NEAR(last.totals.split.pinning, 0.360, 1e-6);
  EXPECT_THAT(last.advised.flags(), IsEmpty());
}

TEST_F(startup, takes_a_leading_free_from_the_other_findings) {
  make_foreign();
  call("cudaFree", 200);
  call("cudaMalloc", 0.1);
  launch(10, 7);
  EXPECT_THAT(finding_ids(), ElementsAre("startup"));
}

}  // namespace
}  // namespace headrace::analysis
