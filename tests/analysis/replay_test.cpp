#include "policy/caching.hpp"
#include "policy/host_copies.hpp"
#include "policy/thresholds.hpp"
#include "script.hpp"

namespace headrace::analysis {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;
using trace::memory_kind;

constexpr double kept_ms = policy::kept_for.count();

class replay : public script {
 protected:
  void churn(int rounds, std::uint64_t bytes = 16 * mib, double gap_ms = 0) {
    for (int round = 0; round < rounds; ++round) {
      call("cuMemAlloc", 1, {.bytes = bytes, .address = gib});
      call("cuMemFree", 1, {.address = gib});
      pause(gap_ms);
    }
  }

  void churn_pinned(int rounds, std::uint64_t bytes = 16 * mib) {
    for (int round = 0; round < rounds; ++round) {
      call("cuMemHostAlloc", 10, {.bytes = bytes, .address = 2 * gib});
      call("cuMemFreeHost", 3, {.address = 2 * gib});
    }
  }

  void upload(std::uint64_t bytes, const char* function = "cuMemcpyHtoD") {
    call(function, 1e3 * machine::typical_profile().upload.pageable.seconds_for(bytes),
         {.bytes = bytes, .memory = memory_kind::pageable});
  }

  void start_over() {
    recorded.events = trace::event_store();
    now_ms = 0;
  }

  const calls_taken_over& taken() { return analyzed().taken_over; }
};

TEST_F(replay, keeps_a_size_once_it_has_come_back_in_time) {
  churn(10, 16 * mib, kept_ms - 1);
  EXPECT_EQ(taken().device_reuses, 8);
  start_over();
  churn(10, 16 * mib, kept_ms + 1);
  EXPECT_EQ(taken().device_reuses, 0);
  EXPECT_EQ(last.seconds_saved_by_run, 0);
}

TEST_F(replay, gains_little_where_the_driver_is_nearly_as_quick) {
  for (int round = 0; round < 1002; ++round) {
    call("cuMemAlloc", 0.035, {.bytes = 4 * mib, .address = gib});
    call("cuMemFree", 0.032, {.address = gib});
  }
  EXPECT_NEAR(found("alloc-churn").seconds_saved_by_run, 1000 * 37e-6, 1e-5);
}

TEST_F(replay, keeps_no_page_that_threads_had_blocks_in_at_once) {
  const auto reuses_with = [&](std::uint32_t second_thread) {
    start_over();
    for (int round = 0; round < 10; ++round) {
      for (const char* function : {"cuMemAlloc", "cuMemFree"}) {
        thread = 1;
        call(function, 1, {.bytes = kib, .address = gib});
        thread = second_thread;
        call(function, 1, {.bytes = kib, .address = gib + kib});
      }
    }
    return taken().device_reuses;
  };
  EXPECT_EQ(reuses_with(1), 8);
  EXPECT_EQ(reuses_with(2), 0);
}

TEST_F(replay, stages_no_copy_that_met_a_busy_host) {
  for (int round = 0; round < 20; ++round) {
    call("cuMemcpyHtoD", 10,
         {.bytes = 64 * mib, .flags = trace::flag::busy_host, .memory = memory_kind::pageable});
  }
  const finding copies = found("pageable-copy");
  EXPECT_EQ(copies.seconds_saved_by_run, 0);
  EXPECT_GT(copies.seconds_saved, 0.1);
  EXPECT_THAT(copies.evidence, Contains(HasSubstr("Every core was busy during 20")));
}

TEST_F(replay, wants_a_large_pinned_size_to_come_back_twice) {
  churn_pinned(10, 256 * mib);
  EXPECT_EQ(taken().pinned_reuses, 7);
  EXPECT_EQ(last.taken_over.fast_pins, 3);
}

TEST_F(replay, gains_on_registering_only_large_untouched_memory) {
  const auto gain_on = [&](std::uint64_t bytes, std::uint16_t flags) {
    const double before = analyzed().seconds_saved_by_run;
    const double ms = 1e3 * machine::typical_profile().driver_pin.seconds_for(bytes);
    call("cuMemHostRegister", ms, {.bytes = bytes, .address = bytes * gib, .flags = flags});
    return analyzed().seconds_saved_by_run - before;
  };
  const machine::profile& costs = machine::typical_profile();
  EXPECT_EQ(gain_on(4 * mib, trace::flag::untouched), 0);
  EXPECT_EQ(gain_on(32 * mib, 0), 0);
  EXPECT_NEAR(gain_on(64 * mib, trace::flag::untouched),
              costs.driver_pin.seconds_for(64 * mib) - costs.fast_pin.seconds_for(64 * mib), 1e-6);
}

TEST_F(replay, keeps_a_page_for_small_blocks_of_any_size) {
  for (std::uint64_t round = 1; round <= 10; ++round) {
    call("cuMemAlloc", 1, {.bytes = round * kib, .address = gib});
    call("cuMemAlloc", 0.002, {.bytes = kib, .address = gib + mib});
    call("cuMemFree", 0.002, {.address = gib});
    call("cuMemFree", 1, {.address = gib + mib});
  }
  EXPECT_EQ(taken().device_reuses, 8);
  recorded.devices = {{"Orin", 87, true, false}};
  EXPECT_EQ(taken().device_reuses, 0);
}

TEST_F(replay, keeps_large_arrays_without_mipmaps) {
  const auto reuses_of = [&](const char* create, const char* destroy, std::uint64_t bytes) {
    start_over();
    for (int round = 0; round < 12; ++round) {
      call(create, 1, {.bytes = bytes});
      call(destroy, 1);
    }
    return taken().device_reuses;
  };
  EXPECT_EQ(reuses_of("cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", 0), 0);
  EXPECT_EQ(last.pool.seconds, 0);
  EXPECT_EQ(reuses_of("cuArrayCreate", "cuArrayDestroy", mib), 0);
  EXPECT_EQ(reuses_of("cuArrayCreate", "cuArrayDestroy", 0), 10);
  EXPECT_NEAR(found("alloc-churn").seconds_saved_by_run, 10 * (0.002 - 30e-6), 1e-6);
}

TEST_F(replay, keeps_no_more_than_the_limit) {
  for (int round = 0; round < 3; ++round) {
    for (std::uint64_t at = 1; at <= 12; ++at)
      call("cuMemAlloc", 1, {.bytes = gib, .address = at * gib});
    for (std::uint64_t at = 1; at <= 12; ++at) call("cuMemFree", 1, {.address = at * gib});
  }
  recorded.devices = {{"NVIDIA A100-SXM4-40GB"}};
  EXPECT_EQ(taken().device_reuses, policy::default_cache_limit(policy::block_kind::device, 40));
  EXPECT_THAT(found("alloc-churn").evidence, Contains(HasSubstr("hold about 5 GiB")));
  EXPECT_THAT(last.assumptions, Contains(HasSubstr("--cache-limit")));
  recorded.devices = {{"NVIDIA H200"}};
  EXPECT_EQ(taken().device_reuses, 12);
}

TEST_F(replay, bounds_pinned_blocks_by_what_the_program_has_held_at_once) {
  // The cache holds 64 MiB and twice the largest of these, which is three of the six.
  for (int round = 0; round < 3; ++round) {
    for (std::uint64_t size = 50; size <= 60; size += 2) churn_pinned(1, size * mib);
  }
  EXPECT_EQ(taken().pinned_reuses, 3);
}

TEST_F(replay, pins_fast_only_within_the_budget) {
  for (std::uint64_t at = 1; at <= 3; ++at) {
    call("cuMemHostAlloc", 18'000, {.bytes = 30 * gib, .address = at * 32 * gib});
  }
  EXPECT_EQ(taken().fast_pins, 2);
}

TEST_F(replay, stops_keeping_at_peer_access) {
  make_foreign();
  churn(10);
  call("cudaDeviceEnablePeerAccess", 1, {.flags = trace::flag::failed});
  churn(10);
  call("cudaDeviceEnablePeerAccess", 1);
  churn(10);
  EXPECT_EQ(taken().device_reuses, 19) << "the block that it had kept is still handed out";
  EXPECT_THAT(found("alloc-churn").evidence, Contains(HasSubstr("peer access")));
}

TEST_F(replay, keeps_no_pinned_blocks_beside_a_second_context) {
  recorded.devices.push_back(recorded.devices[0]);
  start_cuda();
  call("cuDevicePrimaryCtxRetain", 0.01);
  churn_pinned(5);
  EXPECT_EQ(taken().pinned_reuses, 3) << "retaining it again makes no second one";
  call("cuDevicePrimaryCtxRetain", 100, {.device = 1});
  churn_pinned(5, 32 * mib);
  churn(5);
  EXPECT_EQ(taken().pinned_reuses, 3);
  EXPECT_EQ(last.taken_over.device_reuses, 3);
  EXPECT_THAT(last.assumptions, Contains(HasSubstr("does not enable peer access")));
}

TEST_F(replay, saves_no_time_that_was_hidden_behind_work_that_the_program_waits_for) {
  const auto saved_with = [&](double host_work_ms, double free_ms) {
    start_over();
    for (int round = 0; round < 12; ++round) {
      launch(5);
      call("cuMemAlloc", 1, {.bytes = 16 * mib, .address = gib});
      pause(host_work_ms);
      call("cuMemFree", free_ms, {.address = gib});
    }
    return analyzed().seconds_saved_by_run;
  };
  EXPECT_NEAR(saved_with(0, 4 + 1), 10 * (0.001 - 30e-6), 1e-6) << "only the frees' own time";
  EXPECT_NEAR(saved_with(5, 1), 19 * 0.001 - 10 * 30e-6, 1e-6)
      << "the last allocation's share is never claimed";
}

TEST_F(replay, saves_no_more_on_a_pinned_pair_than_it_costs_a_measured_machine) {
  for (int round = 0; round < 12; ++round) {
    call("cuMemHostAlloc", 2, {.bytes = 64, .address = gib});
    call("cuMemFreeHost", 1, {.address = gib});
  }
  EXPECT_NEAR(analyzed().seconds_saved_by_run, 10 * 0.003, 1e-4);
  machine::profile costs = machine::typical_profile();
  costs.measured = true;
  EXPECT_NEAR(analyze(recorded, costs).seconds_saved_by_run, 10 * 0.0015, 1e-4);
}

TEST_F(replay, spreads_host_copies_once_that_is_worth_the_flag) {
  const auto read = [&](double ms) {
    recorded.events.add({.start_ns = ns(now_ms),
                         .end_ns = ns(now_ms += ms),
                         .bytes = 64 * mib,
                         .name = recorded.names.intern("read"),
                         .thread = thread,
                         .kind = trace::event_kind::host_copy});
  };
  recorded.process->cores = 4;
  read(15);
  EXPECT_EQ(analyzed().seconds_saved_by_run, 0);
  EXPECT_FALSE(last.advised.host_copies);
  for (int round = 1; round < 10; ++round) read(15);
  const double gain = 10 * policy::host_call_gain(policy::host_call::read, 64 * mib, 0.015, 4);
  EXPECT_NEAR(analyzed().seconds_saved_by_run, gain, 1e-6);
  EXPECT_NEAR(last.seconds_saved_by_host_copies, gain, 1e-6);
  EXPECT_THAT(last.advised.flags(), Contains("--host-copies"));
}

TEST_F(replay, learns_no_start_up_flags_and_no_exit_from_a_window) {
  pause(300);
  start_cuda();
  launch(1);
  ASSERT_TRUE(analyzed().advised.warm_start);
  recorded.window = trace::window_kind::timed;
  EXPECT_EQ(analyzed().advised.flags(), std::vector<std::string>{"--hold-driver"});
  EXPECT_EQ(last.start.habits.finished, 0);
  EXPECT_EQ(last.totals.exit_seconds, 0);
}

TEST_F(replay, knows_as_much_of_the_command_as_the_trace_does) {
  using ::testing::ElementsAre;
  recorded.program = "/usr/bin/python3.12";
  recorded.python = {.interpreter = "/v/bin/python", .script = {"-m", "train"}};
  recorded.arguments_left_out = 2;
  EXPECT_THAT(analyzed().command.words, ElementsAre("/v/bin/python", "-m", "train"));
  EXPECT_EQ(last.command.left_out, 2);

  recorded.program.clear();
  recorded.python.emplace();
  recorded.arguments_left_out.reset();
  recorded.python_stacks[1] = {{"feed", "data.py", 3}, {"<module>", "tank.py", 9}};
  EXPECT_THAT(analyzed().command.words, ElementsAre("python", "tank.py"));
  EXPECT_FALSE(last.command.left_out);
  recorded.arguments = {"tank.py", "--rounds=20"};
  EXPECT_THAT(analyzed().command.words, ElementsAre("python", "tank.py", "--rounds=20"));
  EXPECT_EQ(last.command.left_out, 0);
}

TEST_F(replay, asks_for_the_script_that_spawned_a_worker) {
  recorded.python = {.interpreter = "/v/bin/python"};
  recorded.arguments_left_out = 3;
  recorded.python_stacks[1] = {{"work", "tank.py", 3},
                               {"_main", "/usr/lib/python3.12/multiprocessing/spawn.py", 135},
                               {"<module>", "<string>", 1}};
  EXPECT_THAT(analyzed().command.words, ::testing::ElementsAre("/v/bin/python", "SCRIPT"));
  EXPECT_FALSE(last.command.left_out);
}

TEST_F(replay, stages_the_first_copy_and_charges_each_part_once) {
  const double gain =
      policy::staging_gain(machine::typical_profile(), machine::direction::upload, 8 * mib, 16);
  upload(8 * mib);
  EXPECT_NEAR(analyzed().seconds_saved_by_run, gain - 2 * policy::staging_part_setup_seconds, 1e-8);
  for (int i = 1; i < 20; ++i) upload(8 * mib);
  EXPECT_NEAR(analyzed().seconds_saved_by_run,
              20 * gain - policy::most_staging_parts * policy::staging_part_setup_seconds, 1e-7);
  recorded.process->cores = 1;
  EXPECT_EQ(taken().staged_copies, 0);
}

TEST_F(replay, leaves_an_upload_that_the_driver_would_not_block_on) {
  upload(2 * mib, "cuMemcpyHtoDAsync");
  EXPECT_EQ(taken().staged_copies, 0);
  upload(2 * mib);
  upload(4 * mib, "cuMemcpyHtoDAsync");
  EXPECT_EQ(taken().staged_copies, 2);
}

TEST_F(replay, promises_nothing_where_run_switches_a_technique_off) {
  for (int i = 0; i < 10; ++i) upload(256 * mib);
  call("cuMemHostAlloc", 600, {.bytes = gib, .address = gib});
  call("cuMemFreeHost", 160, {.address = gib});
  recorded.process.reset();
  recorded.driver_version = 0;
  for (const char* name :
       {"NVIDIA GH200 480GB", "NVIDIA GB200", "NVIDIA GB10", "Orin", "NVIDIA Thor"}) {
    recorded.devices = {{name}};
    EXPECT_TRUE(analyzed().run_applies) << name;
    EXPECT_EQ(last.seconds_saved_by_run, 0) << name;
    EXPECT_THAT(found("pageable-copy").fix, Not(HasSubstr("headrace run"))) << name;
    EXPECT_THAT(found("pin-unamortized").fix, Not(HasSubstr("headrace run"))) << name;
  }
  for (const char* name : {"NVIDIA H200", "NVIDIA B200", "GB100"}) {
    recorded.devices = {{name}};
    EXPECT_EQ(taken().staged_copies, 10) << name;
    EXPECT_EQ(last.taken_over.fast_pins, 1) << name;
  }
}

TEST_F(replay, still_caches_there) {
  churn(10);
  call("cudaMallocManaged", 0.1);
  for (int i = 0; i < 10; ++i) launch(0.01);
  recorded.process.reset();
  recorded.devices = {{"NVIDIA GB10"}};
  EXPECT_EQ(taken().device_reuses, 8);
  EXPECT_THAT(finding_ids(), Not(Contains("managed-idle")));
}

}  // namespace
}  // namespace headrace::analysis
