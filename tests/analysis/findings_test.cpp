#include "analysis/sites.hpp"
#include "script.hpp"

namespace headrace::analysis {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using trace::copy_direction;
using trace::event_kind;
using trace::memory_kind;

using accounting = script;

TEST_F(accounting, a_copy_behind_a_kernel_is_a_wait) {
  launch(100);
  const trace::event copy{.bytes = 8 * mib, .correlation = 9, .memory = memory_kind::pageable};
  on_gpu(event_kind::gpu_copy, 100, 2, copy);
  call("cuMemcpyDtoH", 102, copy);
  EXPECT_NEAR(found("pageable-copy").seconds_lost, 0.002, 1e-6);
  EXPECT_NEAR(last.totals.split.kernel_wait, 0.1, 1e-6);
}

TEST_F(accounting, a_thread_that_wakes_late_from_that_wait_was_not_copying) {
  launch(900);
  const trace::event copy{.bytes = 100'000, .correlation = 9, .memory = memory_kind::pageable};
  on_gpu(event_kind::gpu_copy, 900, 0.01, copy);
  call("cuMemcpyDtoH", 940, copy);
  EXPECT_THAT(finding_ids(), IsEmpty());
  EXPECT_EQ(last.totals.split.copies, 0);
  EXPECT_THAT(last.notes, Contains(HasSubstr("none of that is promised")));
}

TEST_F(accounting, a_copy_beside_a_kernel_is_no_wait) {
  launch(100, 1);
  const trace::event copy{.bytes = 64 * mib, .correlation = 9, .memory = memory_kind::pageable};
  on_gpu(event_kind::gpu_copy, 0, 10, copy);
  call("cuMemcpyHtoD", 10, copy);
  EXPECT_NEAR(found("pageable-copy").seconds_lost, 0.010, 1e-6);
}

TEST_F(accounting, a_call_takes_its_size_from_its_activity_even_if_that_seems_earlier) {
  make_foreign();
  on_gpu(event_kind::gpu_copy, -0.001, 1,
         {.bytes = 123, .correlation = 5, .direction = copy_direction::upload});
  call("cudaMemcpy", 1, {.correlation = 5});
  EXPECT_EQ(analyzed().totals.uploaded_bytes, 123);
  EXPECT_EQ(last.totals.uploads, 1);
}

TEST_F(accounting, threads_share_their_seconds_and_a_wait_hides_no_work) {
  launch(100);
  call("cuCtxSynchronize", 100);
  for (thread = 2; thread <= 5; ++thread) {
    now_ms = 10;
    for (int i = 0; i < 20; ++i) {
      call("cuMemAlloc", 1, {.bytes = 4 * mib, .address = thread});
      call("cuMemFree", 1, {.address = thread, .flags = trace::flag::wait_measured});
    }
  }
  now_ms = 101;
  EXPECT_NEAR(found("alloc-churn").seconds_lost, 0.039, 0.002);
  EXPECT_NEAR(last.totals.split.kernel_wait, 0.060, 1e-6);
}

TEST_F(accounting, a_copy_that_reports_a_kernels_fault_is_no_copying) {
  call("cuMemcpyDtoH", 50, {.bytes = 16 * mib, .flags = trace::flag::failed});
  EXPECT_EQ(analyzed().totals.split.copies, 0);
}

TEST_F(accounting, names_virtual_memory_and_tear_down) {
  call("cuMemCreate", 20);
  call("cuMemUnmap", 30);
  call("cuCtxDestroy", 70);
  EXPECT_NEAR(analyzed().totals.split.allocation, 0.05, 1e-6);
  EXPECT_THAT(last.notes,
              ElementsAre(HasSubstr("contexts took 70"), HasSubstr("mappings took 50")));
}

TEST_F(accounting, leaves_out_the_recorders_own_time) {
  on_gpu(event_kind::recorder_setup, 0, 40);
  pause(100);
  EXPECT_NEAR(analyzed().totals.wall_seconds, 0.060, 1e-9);
}

TEST_F(accounting, promises_nothing_for_allocations_that_may_have_been_waits) {
  make_foreign();
  call("cudaMalloc", 0.1);
  for (int i = 0; i < 20; ++i) {
    call("cudaFree", 500);
    call("cudaMalloc", 300);
  }
  EXPECT_THAT(finding_ids(), IsEmpty());
  EXPECT_THAT(last.notes, Contains(HasSubstr("none of that is promised")));
}

TEST_F(accounting, promises_nothing_for_frees_whose_kernels_a_crash_has_lost) {
  recorded.gpu_activity_end_ns = 0;
  for (int i = 0; i < 10; ++i) {
    call("cuMemAlloc", 0.05, {.bytes = 4 * mib, .address = 1});
    call("cuLaunchKernel", 0.005);
    call("cuMemFree", 100, {.address = 1});
  }
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(accounting, keeps_few_samples_and_spans_but_every_peak) {
  for (int i = 0; i < 20'000; ++i) {
    call("cuMemAlloc", 0.1, {.bytes = (i == 777 ? 64 : 2) * mib, .address = 1});
    call("cuMemFree", 0.1, {.address = 1});
    pause(0.3);
  }
  EXPECT_LE(found("alloc-churn").spans.size(), 1000);
  EXPECT_LE(last.memory.size(), 4100);
  EXPECT_THAT(last.memory, Contains(Field(&memory_sample::device_bytes, 64 * mib)));
  EXPECT_EQ(last.memory.back().device_bytes, 0);
}

using findings = script;

TEST_F(findings, under_the_floor_are_minor) {
  for (int i = 0; i < 50; ++i) {
    call("cuMemAlloc", 0.05, {.bytes = 4 * mib, .address = 1});
    call("cuMemFree", 0.05, {.address = 1});
  }
  EXPECT_THAT(finding_ids(), ElementsAre("alloc-churn"));
  pause(1000);
  EXPECT_THAT(finding_ids(), IsEmpty());
  EXPECT_THAT(last.minor, ElementsAre(Field(&finding::id, "alloc-churn")));
}

TEST_F(findings, churn_of_changing_sizes_needs_a_code_change) {
  recorded.stacks.push_back({{"grow", "a.cu", 3}});
  for (std::uint64_t i = 1; i <= 50; ++i) {
    call("cuMemAlloc", 1, {.bytes = i * 2 * mib, .address = 1, .stack = 1});
    call("cuMemFree", 1, {.address = 1});
  }
  const finding churn = found("alloc-churn");
  EXPECT_NEAR(*churn.seconds_saved, 0.098, 1e-6);
  EXPECT_EQ(churn.seconds_saved_by_run, 0);
  EXPECT_THAT(churn.fix, Not(HasSubstr("headrace run")));
  EXPECT_EQ(churn.sites.at(0).where.line, 3);
}

TEST_F(findings, virtual_memory_churns_only_once_it_is_released_and_made_again) {
  const auto create = [&](std::uint64_t handle) {
    call("cuMemCreate", 1, {.bytes = 20 * mib, .address = handle});
    call("cuMemMap", 1);
  };
  for (std::uint64_t handle = 1; handle <= 4; ++handle) create(handle);
  for (std::uint64_t handle = 1; handle <= 4; ++handle)
    call("cuMemRelease", 2, {.address = handle});
  EXPECT_THAT(finding_ids(), IsEmpty());
  for (std::uint64_t handle = 5; handle <= 8; ++handle) create(handle);
  EXPECT_NEAR(*found("alloc-churn").seconds_saved, 0.012, 1e-6);
  EXPECT_EQ(last.seconds_saved_by_run, 0);
  EXPECT_THAT(last.notes, IsEmpty());
}

TEST_F(findings, run_gains_nothing_on_an_old_driver) {
  recorded.driver_version = 11080;
  call("cuMemcpyHtoD", 160, {.bytes = gib, .memory = memory_kind::pageable});
  EXPECT_GT(*found("pageable-copy").seconds_saved, 0.05);
  EXPECT_EQ(last.seconds_saved_by_run, 0);
  EXPECT_FALSE(last.run_applies);
}

TEST_F(findings, pinning_that_does_not_pay_has_a_break_even) {
  call("cuMemHostAlloc", 543, {.bytes = gib, .address = gib});
  call("cuMemcpyHtoD", 21, {.bytes = gib, .address = gib, .memory = memory_kind::pinned});
  call("cuMemFreeHost", 200, {.address = gib});
  // Each transfer gains 158 - 21 ms.
  EXPECT_EQ(measured(found("pin-unamortized"), "break_even_transfers"), 6);
}

TEST_F(findings, pinning_is_paid_back_by_a_graphs_copies) {
  call("cuMemHostAlloc", 38, {.bytes = 64 * mib, .address = gib});
  call("cuMemcpyHtoD", 1.2, {.bytes = 64 * mib, .address = gib, .memory = memory_kind::pinned});
  EXPECT_THAT(finding_ids(), ElementsAre("pin-unamortized"));
  for (int i = 0; i < 10; ++i) {
    on_gpu(event_kind::gpu_copy, 0, 1.2,
           {.bytes = 64 * mib,
            .flags = trace::flag::captured,
            .memory = memory_kind::pinned,
            .direction = copy_direction::upload});
    pause(1.2);
  }
  EXPECT_THAT(finding_ids(), IsEmpty());
  EXPECT_THAT(last.notes, Contains(HasSubstr("paid that back")));
}

TEST_F(findings, a_pageable_copy_that_nothing_would_speed_up_is_no_fault) {
  call("cuMemcpyDtoH", 1.2, {.bytes = 16 * mib, .memory = memory_kind::pageable});
  EXPECT_THAT(finding_ids(), IsEmpty());
  EXPECT_THAT(last.notes, Contains(HasSubstr("too few for pinning")));
}

TEST_F(findings, churn_that_is_far_slower_than_usual_says_so) {
  for (int i = 0; i < 5; ++i) {
    call("cuMemAlloc", 9, {.bytes = 64 * mib, .address = 1});
    call("cuMemFree", 9, {.address = 1});
  }
  EXPECT_THAT(found("alloc-churn").evidence, Contains(HasSubstr("other processes")));
}

TEST_F(findings, repeated_pinning_is_counted_once) {
  for (int i = 0; i < 5; ++i) {
    call("cuMemHostAlloc", 10, {.bytes = 16 * mib, .address = gib});
    call("cuMemcpyHtoD", 0.3, {.bytes = 16 * mib, .address = gib, .memory = memory_kind::pinned});
    call("cuMemFreeHost", 5, {.address = gib});
  }
  EXPECT_THAT(finding_ids(), ElementsAre("pin-churn"));
}

TEST_F(findings, pinned_memory_that_kernels_may_read_in_place_is_no_fault) {
  call("cuMemHostAlloc", 100, {.bytes = 256 * mib, .address = gib});
  launch(5);
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(findings, a_free_stalls_a_stream_whose_own_work_ended_early) {
  launch(100, 1);
  launch(2, 2);
  call("cuMemFree", 100, {.address = 1});
  for (int i = 0; i < 10; ++i) {
    launch(2, 2);
    call("cuMemFree", 2, {.address = 1});
  }
  const finding stall = found("free-stall");
  EXPECT_NEAR(stall.seconds_lost, 0.1, 1e-4);
  EXPECT_NEAR(*stall.seconds_saved, 0.02, 1e-4);
}

TEST_F(findings, a_free_stalls_nothing_that_then_waits_for_the_same_work) {
  launch(100, 1);
  call("cuMemFree", 100, {.address = 1});
  call("cuStreamWaitEvent", 0.001, {.stream = 2});
  launch(50, 2);
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(findings, a_summary_has_start_up_and_faults) {
  make_foreign();
  recorded.shows.timeline = false;
  recorded.summary = {
      {event_kind::gpu_kernel, "sum", 1, 0.7, 0.7, 0.7},
      {event_kind::device_wait, "cudaDeviceSynchronize", 1, 0.7, 0.7, 0.7},
      {event_kind::allocate, "cudaMallocManaged", 4, 0.1603, 1e-4, 0.16, 0, memory_kind::managed},
      {event_kind::gpu_fault, "faults", 3000, 0.65},
      {event_kind::gpu_migration, "up", 50'000, 0.5, 0, 0, gib}};
  EXPECT_THAT(finding_ids(), ElementsAre("managed-faults", "startup"));
  EXPECT_NEAR(found("startup").seconds_lost, 0.16, 1e-3);
  EXPECT_THAT(last.advised.flags(), ElementsAre("--prefetch"));
}

TEST_F(findings, managed_memory_on_a_tegra_is_suspected_however_small) {
  make_foreign();
  recorded.devices = {{"NVIDIA Tegra X2"}};
  call("cudaMallocManaged", 0.1);
  launch(1000);
  EXPECT_TRUE(found("managed-idle").suspected);
}

TEST(sites, skip_the_runtime_and_thrust) {
  const trace::call_stack stack = {
      {"", "", 0, "/usr/lib/libcuda.so.1"},
      {"libcudart_static_0a1b", "", 0, "/app"},
      {"cudaMalloc", "", 0, "/app"},
      {"do_allocate", "/usr/local/cuda/include/cccl/thrust/memory_resource.h", 60, "/app"},
      {"void thrust::detail::fill<a<b, c>, unsigned int>", "", 0, "/app"},
      {"thrust::device_vector<int> frames::make<int>", "frames.cu", 12, "/app"},
      {"main", "frames.cu", 40, "/app"}};
  EXPECT_EQ(user_frame(stack)->line, 12);
  EXPECT_EQ(user_frame({}), nullptr);
}

}  // namespace
}  // namespace headrace::analysis
