#include <csignal>
#include <set>

#include "analysis/sites.hpp"
#include "os/files.hpp"
#include "recorded.hpp"
#include "symbols/resolve.hpp"

namespace headrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using trace::event_kind;

using recorder = recording_test;

const trace::frame& first_allocating_frame(const trace::recording& run) {
  return *analysis::user_frame(run.stacks.at(events_of(run, event_kind::allocate).at(0).stack));
}

// The text of a line of one of the recorded programs.
std::string source_line(const trace::frame& where) {
  std::ifstream file(source_dir() / "tests/record/programs" /
                     std::filesystem::path(where.file).filename());
  std::string line;
  for (std::uint32_t number = 0; number < where.line; ++number) std::getline(file, line);
  return line;
}

TEST_F(recorder, keeps_sizes_pointers_kinds_and_the_gpus_side) {
  const trace::recording run = trace_of("pin_for_one_transfer");
  EXPECT_THAT(run.warnings, IsEmpty());
  EXPECT_THAT(run.gaps, IsEmpty());
  const trace::event pin = events_of(run, event_kind::allocate).at(1);
  const trace::event copy = events_of(run, event_kind::copy).at(0);
  const trace::event ran = events_of(run, event_kind::gpu_copy).at(0);
  EXPECT_EQ(pin.bytes, 64 << 20);
  EXPECT_EQ(copy.address, pin.address);
  EXPECT_EQ(copy.memory, trace::memory_kind::pinned);
  EXPECT_EQ(copy.direction, trace::copy_direction::upload);
  EXPECT_EQ(ran.correlation, copy.correlation);
  EXPECT_GT(ran.start_ns, copy.start_ns - 200'000) << "on the same clock";
  EXPECT_LT(ran.end_ns, copy.end_ns + 200'000);
}

TEST_F(recorder, notes_an_attempt_at_peer_access) {
  const trace::recording run = trace_of("peer_access");
  const trace::event attempt = events_of(run, event_kind::other_call).at(0);
  EXPECT_EQ(run.names[attempt.name], "cuCtxEnablePeerAccess");
  EXPECT_TRUE(attempt.has(trace::flag::failed));
}

TEST_F(recorder, takes_stacks_for_memory_calls_but_not_for_launches) {
  const trace::recording run = trace_of("poll_a_flag");
  // A kernel's first launch has one if it was slow enough to have compiled PTX.
  EXPECT_EQ(events_of(run, event_kind::launch).at(2).stack, 0);
  EXPECT_NE(events_of(run, event_kind::copy).at(0).stack, 0);
  EXPECT_EQ(run.names[events_of(run, event_kind::gpu_kernel).at(0).name], "fill");
  EXPECT_EQ(trace_of("brief", {"--no-stacks", "--force"}).stacks.size(), 1);
}

TEST_F(recorder, tells_apart_stacks_that_differ_only_further_out) {
  const trace::recording run = trace_of("two_callers");
  std::vector<std::string> callers;
  for (const trace::event& each : events_of(run, event_kind::allocate)) {
    callers.push_back(run.stacks.at(each.stack).at(2).function);
  }
  EXPECT_THAT(callers, ::testing::ElementsAre(EndsWith("left"), EndsWith("right"), EndsWith("left"),
                                              EndsWith("right")));
}

TEST_F(recorder, holds_no_arguments_and_no_environment_but_cudas) {
  environment = {{"SOME_TOKEN", "hunter2"}, {"CUDA_MODULE_LOADING", "LAZY"}};
  EXPECT_EQ(trace_of("copy_row_by_row").process->cuda_settings.at("CUDA_MODULE_LOADING"), "LAZY");
  EXPECT_THAT(*os::read_file(trace_path),
              AllOf(Not(HasSubstr("hunter2")), Not(HasSubstr(std::string(64, '\1')))));
}

TEST_F(recorder, names_the_line_after_the_program_is_gone) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  std::filesystem::copy_file(recorded_programs(), folder / "app");
  run_headrace({"record", "-o", trace_path, "--", folder / "app", "brief"});
  std::filesystem::remove(folder / "app");
  const trace::recording run = read_trace_file(trace_path);
  EXPECT_EQ(first_allocating_frame(run).function, "programs::device_block");
  EXPECT_THAT(source_line(first_allocating_frame(run)), HasSubstr("cuMemAlloc("));
}

TEST_F(recorder, names_the_function_without_debug_information) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  use_realistic_costs();
  ASSERT_TRUE(run_command({"strip", "-g", "-o", folder / "app", recorded_programs()}).succeeded());
  EXPECT_THAT(run_headrace({"explain", folder / "app", "allocate_per_frame"}, environment).errors,
              AllOf(HasSubstr("at programs::allocate_per_frame"), HasSubstr("rebuild with -g")));
}

TEST_F(recorder, works_by_preloading_alone_and_resolves_only_the_same_build) {
  const environment_changes preloaded = {{"LD_PRELOAD", build_dir() / "lib/libheadrace_record.so"},
                                         {"HEADRACE_OUTPUT", trace_path}};
  ASSERT_TRUE(run_command({recorded_programs(), "brief"}, preloaded).succeeded());
  trace::recording run = read_trace_file(trace_path);
  symbols::resolve(run);
  EXPECT_EQ(first_allocating_frame(run).function, "programs::device_block");

  run = read_trace_file(trace_path);
  for (auto& [module, build_id] : run.build_ids) build_id = "0bad";
  symbols::resolve(run);
  EXPECT_EQ(first_allocating_frame(run).function, "");
}

TEST_F(recorder, keeps_the_last_call_before_a_sigkill) {
  EXPECT_EQ(record("killed").signal, SIGKILL);
  const trace::recording run = read_trace_file(trace_path);
  EXPECT_EQ(events_of(run, event_kind::release).size(), 10);
  EXPECT_EQ(first_allocating_frame(run).function, "programs::device_block");
  const command_result report = run_headrace({"report", trace_path});
  EXPECT_EQ(report.exit_code, 0);
  EXPECT_THAT(report.output + report.errors, HasSubstr("cut short"));
}

TEST_F(recorder, names_lines_under_a_low_stack_limit) {
  const command_result done =
      run_command({"sh", "-c", "ulimit -s 128; exec \"$@\"", "sh", build_dir() / "bin/headrace",
                   "record", "-o", trace_path, "--", recorded_programs(), "copies_on_the_host"});
  ASSERT_TRUE(done.succeeded()) << done;
  EXPECT_GT(first_allocating_frame(read_trace_file(trace_path)).line, 0);
}

TEST_F(recorder, stops_when_the_file_cannot_grow_and_the_program_goes_on) {
  const command_result done =
      run_headrace({"record", "-o", trace_path, "--", "bash", "-c",
                    "ulimit -f 200; exec \"$0\" many_calls", recorded_programs()});
  EXPECT_TRUE(done.succeeded()) << done;
  EXPECT_EQ(done.output, "done\n");
  EXPECT_THAT(done.errors, HasSubstr("recording stopped"));
  const trace::recording run = read_trace_file(trace_path);
  EXPECT_GT(run.events.size(), 1000);
  EXPECT_THAT(run.warnings, Contains(HasSubstr("File too large")));
}

TEST_F(recorder, survives_a_program_that_closes_every_descriptor) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment["CLOSE_DESCRIPTORS"] = "1";
  EXPECT_EQ(events_of(trace_of("many_calls"), event_kind::device_wait).size(), 30'000);
}

TEST_F(recorder, loses_no_call_of_any_thread) {
  const auto frees = events_of(trace_of("many_threads"), event_kind::release);
  std::set<std::uint32_t> threads;
  for (const trace::event& each : frees) threads.insert(each.thread);
  EXPECT_EQ(frees.size(), 2000);
  EXPECT_EQ(threads.size(), 4);
}

TEST_F(recorder, is_not_disturbed_by_a_fork) {
  const trace::recording run = trace_of("forks_after_cuda");
  EXPECT_TRUE(run.process->forked_after_cuda);
  EXPECT_EQ(events_of(run, event_kind::release).size(), 1);
}

TEST_F(recorder, stays_out_of_captures_even_without_cupti) {
  const trace::recording run = trace_of("captures_a_graph", {"--cupti", "off"});
  EXPECT_TRUE(events_of(run, event_kind::copy).at(0).has(trace::flag::captured));
  EXPECT_EQ(analysis::analyze(run, machine::typical_profile()).totals.uploads, 0);
}

TEST_F(recorder, sees_loading_host_functions_and_the_runtimes_reset) {
  const trace::recording run = trace_of("calls_back_and_resets");
  EXPECT_GT(run.process->loading_ns, 0);
  EXPECT_EQ(events_of(run, event_kind::stream_order).size(), 1);
  EXPECT_EQ(events_of(run, event_kind::context_destroy).size(), 1);
}

TEST_F(recorder, keeps_the_size_and_the_handle_of_virtual_memory) {
  const auto calls = events_of(trace_of("makes_virtual_memory"), event_kind::other_call);
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(calls[0].bytes, 2 << 20);
  EXPECT_NE(calls[0].address, 0);
  EXPECT_EQ(calls[0].address, calls[1].address);
}

TEST_F(recorder, sees_what_makes_a_warm_start_unsafe) {
  use_realistic_costs();
  EXPECT_THAT(explain("host_work_then_start").advised.flags(), Contains("--warm-start"));
  EXPECT_THAT(explain("picks_its_device", {"-f"}).advised.flags(), Not(Contains("--warm-start")));
  EXPECT_TRUE(trace_of("forks_workers", {"-f"}).process->forked_before_cuda);
}

TEST_F(recorder, names_the_causes_of_a_slow_start) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment = {{"FAKE_CUDA_DEVICE", "two-gpus"},
                 {"FAKE_CUDA_DELAY", "cuInit:410000,cuModuleLoadData:50000"}};
  const analysis::result result = explain("leading_null_free");
  ASSERT_NE(finding_in(result, "startup"), nullptr);
  EXPECT_THAT(finding_in(result, "startup")->fix,
              AllOf(HasSubstr("-arch=sm_"), HasSubstr("nvidia-persistenced"),
                    HasSubstr("CUDA_VISIBLE_DEVICES")));
}

TEST_F(recorder, keeps_large_host_copies_outside_cuda_calls) {
  const trace::recording run = trace_of("copies_on_the_host");
  std::vector<std::string> seen;
  for (const trace::event& each : events_of(run, event_kind::host_copy)) {
    const trace::frame& caller = run.stacks.at(each.stack).at(0);
    EXPECT_EQ(caller.function, "programs::copies_on_the_host");
    seen.push_back(run.names[each.name] + " " + std::to_string(each.bytes >> 20U) +
                   (each.has(trace::flag::untouched) ? " fresh" : ""));
  }
  EXPECT_THAT(seen,
              ::testing::ElementsAre("memset 8 fresh", "memcpy 8 fresh", "memcpy 5", "pread 6"));
  EXPECT_TRUE(run.shows.host_copies);
}

TEST_F(recorder, tells_whether_registered_memory_was_untouched) {
  const trace::recording run = trace_of("registers_fresh_memory_twice");
  EXPECT_THAT(flagged(run, event_kind::host_register, trace::flag::untouched),
              ::testing::ElementsAre(true, false));
}

TEST_F(recorder, tells_which_large_copies_met_a_busy_host) {
  environment["HEADRACE_NO_SELF_CHECK"] = "0";
  const trace::recording run = trace_of("uploads_with_every_core_busy");
  EXPECT_THAT(flagged(run, event_kind::copy, trace::flag::busy_host),
              ::testing::ElementsAre(false, true));
}

TEST_F(recorder, tells_whether_a_range_that_is_sent_again_has_changed) {
  std::vector<int> flags;
  for (const trace::event& each : events_of(trace_of("uploads_again"), event_kind::copy)) {
    flags.push_back(each.flags & (trace::flag::source_unchanged | trace::flag::source_changed));
  }
  EXPECT_THAT(flags,
              ::testing::ElementsAre(0, trace::flag::source_unchanged, trace::flag::source_changed,
                                     trace::flag::source_unchanged, 0, 0, 0));
}

TEST_F(recorder, keeps_fills_queries_and_objects_with_their_lines) {
  environment["FAKE_CUDA_DELAY"] = "cuDeviceGetAttribute:100";
  const trace::recording run = trace_of("makes_and_asks");
  std::vector<std::string> names;
  for (const trace::event& each : events_of(run, event_kind::other_call)) {
    names.push_back(run.names[each.name]);
    EXPECT_THAT(source_line(run.stacks.at(each.stack).at(0)), HasSubstr(names.back()));
  }
  if (on_fake_driver()) {
    EXPECT_THAT(names, Contains("cuDeviceGetAttribute"));
  }
  std::erase(names, "cuDeviceGetAttribute");
  EXPECT_THAT(names, ::testing::ElementsAre("cuMemGetInfo", "cuStreamCreate", "cuStreamDestroy",
                                            "cuEventCreate", "cuEventDestroy", "cuArrayCreate",
                                            "cuArrayDestroy"));
  const std::vector<trace::event> fills = events_of(run, event_kind::fill);
  EXPECT_EQ(fills.at(0).bytes, 400);
  EXPECT_EQ(fills.at(1).bytes, 60);
  EXPECT_THAT(source_line(run.stacks.at(fills[0].stack).at(0)), HasSubstr("cuMemsetD32"));
  EXPECT_EQ(run.arguments_left_out, 1);
  EXPECT_FALSE(run.python);
}

TEST_F(recorder, keeps_a_librarys_call_and_the_driver_calls_inside_it) {
  environment["LIBRARY"] = build_dir() / "test-bin/libraries/libcublas.so";
  const trace::recording run = trace_of("makes_a_handle");
  const std::vector<trace::event> calls = events_of(run, event_kind::library_call);
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(run.names[calls[0].name], "cublasCreate");
  EXPECT_THAT(source_line(run.stacks.at(calls[0].stack).at(0)), HasSubstr("cublasCreate_v2("));
  EXPECT_EQ(calls[0].waited_ns, events_of(run, event_kind::allocate).at(0).duration_ns());
}

std::string neighbour() { return build_dir() / "test-bin/libraries/libneighbour.so"; }

TEST_F(recorder, passes_a_call_on_from_the_users_preloaded_shims) {
  std::filesystem::copy_file(neighbour(), folder / "libsecond.so");
  environment = {{"LIBRARY", build_dir() / "test-bin/libraries/libcublas.so"},
                 {"LD_PRELOAD", neighbour() + ":" + std::string(folder / "libsecond.so")}};
  const command_result done = record("makes_a_handle_through_shims");
  ASSERT_TRUE(done.succeeded()) << done;
  EXPECT_EQ(done.output, "through a shim\nthrough a shim\n");
  EXPECT_EQ(events_of(read_trace_file(trace_path), event_kind::library_call).size(), 1);
}

// A library that is preloaded after ours runs its constructor first.
environment_changes before_neighbour(const std::string& library) {
  return {{"LD_PRELOAD", std::string(build_dir() / "lib" / library) + ":" + neighbour()}};
}

TEST_F(recorder, looks_nothing_up_for_calls_that_come_before_its_constructors) {
  for (const char* library : {"libheadrace_record.so", "libheadrace_host_copies.so"}) {
    const command_result done = run_command({"true"}, before_neighbour(library));
    EXPECT_TRUE(done.succeeded()) << done;
    EXPECT_EQ(done.errors, "") << library;
  }
}

TEST_F(recorder, lets_another_librarys_fork_handlers_start_threads) {
  const char* script =
      "import os, signal, threading; signal.alarm(20); threading.Thread().start(); "
      "os.fork() or os._exit(0); os.wait(); threading.Thread().start()";
  const command_result done =
      run_command({"python3", "-c", script}, before_neighbour("libheadrace_record.so"));
  EXPECT_TRUE(done.succeeded()) << done;
}

TEST_F(recorder, knows_a_slow_look_up_for_compilation_if_the_gpu_has_no_machine_code) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  environment = {{"FAKE_CUDA_DELAY", "cuKernelGetFunction:2000"},
                 {"MACHINE_CODE", "80"},
                 {"CUDA_CACHE_DISABLE", "1"}};
  const trace::recording run = trace_of("loads_a_fat_binary");
  const int gpu = run.devices.at(0).compute_capability;
  EXPECT_EQ(run.ptx, (trace::ptx_facts{gpu, 75, {80}, false, trace::jit_cache::disabled}));
  EXPECT_TRUE(events_of(run, event_kind::jit).at(0).has(trace::flag::from_ptx));

  environment["ON_HEAP"] = "1";
  EXPECT_EQ(trace_of("loads_a_fat_binary", {"-f"}).ptx, run.ptx);

  environment["MACHINE_CODE"] = std::to_string(gpu);
  environment["CUDA_CACHE_DISABLE"] = "0";
  EXPECT_THAT(events_of(trace_of("loads_a_fat_binary", {"-f"}), event_kind::jit), IsEmpty());

  environment["CUDA_FORCE_PTX_JIT"] = "1";
  environment["CUDA_CACHE_PATH"] = folder / "new/cache";
  EXPECT_EQ(trace_of("loads_a_fat_binary", {"-f"}).ptx,
            (trace::ptx_facts{gpu, 75, {gpu}, true, trace::jit_cache::usable}));
  environment["CUDA_CACHE_PATH"] = trace_path / "below-a-file";
  EXPECT_EQ(trace_of("loads_a_fat_binary", {"-f"}).ptx.value().cache, trace::jit_cache::unwritable);
}

TEST_F(recorder, keeps_why_pages_moved_and_whether_faults_were_traced) {
  HEADRACE_ONLY_ON_FAKE_DRIVER();
  const trace::recording run = trace_of("managed_on_demand");
  EXPECT_EQ(events_of(run, event_kind::gpu_migration).at(0).cause,
            trace::migration_cause::on_demand);
  EXPECT_EQ(run.fault_tracing_started, true);
  EXPECT_EQ(trace_of("brief", {"-f"}).fault_tracing_started, false);
}

}  // namespace
}  // namespace headrace::testing
