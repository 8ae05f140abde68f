#include <sys/mman.h>

#include <random>

#include "accelerate/accelerated.hpp"
#include "os/cpus.hpp"
#include "os/files.hpp"
#include "support/mapped_parts.hpp"
#include "transfer/staged_copy.hpp"

namespace headrace::testing {

class staged : public accelerated_test {
 protected:
  static constexpr std::size_t size = 40 * mib + 77;  // more than the ring holds

  void SetUp() override {
    if (os::usable_cores() < 2) GTEST_SKIP() << "needs two cores";
    device = device_block(size);
    set(device, size, 0);
  }

  std::uint64_t newly_staged() {
    return done().staged_copies - std::exchange(seen_, done().staged_copies);
  }

  CUdeviceptr device = 0;
  const byte_vector source = pattern(size, 1);

 private:
  std::uint64_t seen_ = done().staged_copies;
};

TEST_F(staged, every_flat_call_is_staged_and_exact) {
  const auto per_thread = look_up_driver(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  std::mt19937_64 random(1);
  for (int form = 0; form < 8; ++form) {
    const driver::entry_points& calls = form < 4 ? cu : per_thread;
    const std::size_t bytes = form == 0 ? size - 200 : 8 * mib + random() % (4 * mib);
    const std::size_t at = random() % 100;
    const unsigned char* from = source.data() + random() % 100;
    byte_vector back(bytes + 2, 0xEE);
    unsigned char* to = back.data() + 1;
    using driver::address_of;
    if (form % 4 == 0) {
      ASSERT_CU(calls.cuMemcpyHtoD(device + at, from, bytes));
      ASSERT_CU(calls.cuMemcpyDtoH(to, device + at, bytes));
    } else if (form % 4 == 1) {
      ASSERT_CU(calls.cuMemcpyHtoDAsync(device + at, from, bytes, stream));
      ASSERT_CU(calls.cuMemcpyDtoHAsync(to, device + at, bytes, stream));
    } else if (form % 4 == 2) {
      ASSERT_CU(calls.cuMemcpy(device + at, address_of(from), bytes));
      ASSERT_CU(calls.cuMemcpy(address_of(to), device + at, bytes));
    } else {
      ASSERT_CU(calls.cuMemcpyAsync(device + at, address_of(from), bytes, nullptr));
      ASSERT_CU(calls.cuMemcpyAsync(address_of(to), device + at, bytes, nullptr));
    }
    EXPECT_EQ(newly_staged(), 2U) << form;
    EXPECT_EQ(std::memcmp(to, from, bytes), 0) << form;
    EXPECT_TRUE(back.front() == 0xEE && back.back() == 0xEE) << form;
  }
}

// Only machines with many cores choose such a plan themselves.
TEST_F(staged, an_upload_may_go_round_a_part_of_the_ring) {
  const auto memory = std::make_shared<transfer::ring>(std::nullopt);
  memory->touch(2);
  const auto work = transfer::copy_job::upload(device, source.data(), size);
  transfer::staging_plan plan = transfer::plan_staging(work, false, 4, 4, 1);
  if (transfer::shared_cache_copy() != nullptr) plan.copy = transfer::shared_cache_copy();
  const transfer::ring::lease through = memory->borrow(4 * mib);
  ASSERT_EQ(through.size(), 4 * mib);
  ASSERT_CU(transfer::staged_copy(work, stream, through, plan, std::nullopt));

  byte_vector back(size);
  ASSERT_CU(cu.cuMemcpyDtoH(back.data(), device, size));
  EXPECT_TRUE(back == source);
}

TEST_F(staged, pitched_copies_give_what_the_driver_gives) {
  struct shape {
    std::size_t width, rows, host_pitch, device_pitch, slices;
  };
  for (const shape each : {shape{3001, 3000, 3100, 3584, 1}, shape{5000, 900, 5000, 5632, 2},
                           shape{5 * mib, 2, 6 * mib, 5 * mib + 512, 1}}) {
    CUDA_MEMCPY3D up{};
    up.srcMemoryType = CU_MEMORYTYPE_HOST;
    up.srcHost = source.data();
    up.srcPitch = each.host_pitch;
    up.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    up.dstDevice = device;
    up.dstPitch = each.device_pitch;
    up.dstXInBytes = 8;
    up.dstZ = 1;
    up.WidthInBytes = each.width;
    up.Height = up.srcHeight = up.dstHeight = each.rows;
    up.Depth = each.slices;
    CUDA_MEMCPY2D down{};
    down.srcMemoryType = down.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    down.srcDevice = device;
    down.srcPitch = each.device_pitch;
    down.srcY = each.rows;
    down.dstPitch = each.host_pitch;
    down.WidthInBytes = each.width;
    down.Height = each.rows * each.slices;

    const auto round_trip = [&](const driver::entry_points& calls) {
      must(driver::cu().cuMemsetD8(device, 0xAB, size));
      std::pair<byte_vector, byte_vector> after{byte_vector(size), byte_vector(size, 0xEE)};
      must(calls.cuMemcpy3D(&up));
      must(driver::cu().cuMemcpyDtoH(after.first.data(), device, size));
      down.dstDevice = driver::address_of(after.second.data());
      must(calls.cuMemcpy2DAsync(&down, stream));
      return after;
    };
    EXPECT_TRUE(round_trip(cu) == round_trip(driver::cu())) << each.width;
    EXPECT_EQ(newly_staged(), 2U) << each.width;
  }
}

TEST_F(staged, the_source_is_read_only_when_the_stream_gets_there) {
  CUstream blocking = make_stream(CU_STREAM_DEFAULT);
  byte_vector host(size, 1);
  held.close(CU_STREAM_LEGACY);
  const auto write_source = [](void* bytes) {
    std::ranges::fill(*static_cast<byte_vector*>(bytes), 2);
  };
  ASSERT_CU(cu.cuLaunchHostFunc(CU_STREAM_LEGACY, write_source, &host));
  EXPECT_TRUE(
      held.holds_up([&] { EXPECT_CU(cu.cuMemcpyHtoDAsync(device, host.data(), size, blocking)); }));
  EXPECT_EQ(newly_staged(), 1U);
  std::ranges::fill(host, 3);
  EXPECT_TRUE(all_are(read(device, size), 2));
}

TEST_F(staged, a_copy_that_waits_holds_nothing_that_others_need) {
  const CUdeviceptr second = device_block(size);
  CUstream other = make_stream();
  held.close(stream);
  const std::jthread waiting([&] {
    must(cu.cuCtxSetCurrent(primary));
    EXPECT_CU(cu.cuMemcpyHtoDAsync(second, source.data(), size, stream));
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  EXPECT_CU(cu.cuMemcpyHtoDAsync(device, source.data(), size, other));
  EXPECT_EQ(newly_staged(), 1U);
  EXPECT_FALSE(held.passed());
  held.open();
}

TEST_F(staged, several_threads_copies_are_all_staged) {
  constexpr std::size_t piece = 9 * mib + 5;
  constexpr std::size_t threads = 10;  // more than the ring has parts
  const CUdeviceptr target = device_block(threads * piece);
  const auto round_trip = [&](std::size_t index) {
    must(cu.cuCtxSetCurrent(primary));
    byte_vector back(piece);
    EXPECT_CU(cu.cuMemcpyHtoD(target + index * piece, source.data() + index, piece));
    EXPECT_CU(cu.cuMemcpyDtoH(back.data(), target + index * piece, piece));
    EXPECT_EQ(std::memcmp(back.data(), source.data() + index, piece), 0);
  };
  std::vector<std::jthread> all;
  all.reserve(threads);
  for (std::size_t index = 0; index < threads; ++index) all.emplace_back(round_trip, index);
  all.clear();
  EXPECT_EQ(newly_staged(), 2 * threads);
}

TEST_F(staged, a_download_into_a_new_file_is_left_to_the_driver) {
  const auto file = os::memory_file("output");
  ASSERT_EQ(ftruncate(file.get(), size), 0);
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  const auto into_files = [] {
    return passed(control::technique::staging, policy::reason::mapped_file);
  };
  const std::uint64_t before = into_files();
  set(device, size, 7);
  ASSERT_CU(cu.cuMemcpyDtoH(mapped, device, size));
  EXPECT_EQ(into_files(), before + 1);
  EXPECT_TRUE(all_are(mapped, size, 7));
  // Its pages are there now.
  ASSERT_CU(cu.cuMemcpyDtoH(mapped, device, size));
  EXPECT_EQ(newly_staged(), 1U);
  munmap(mapped, size);
}

TEST_F(staged, what_is_in_doubt_passes_through) {
  EXPECT_CU(cu.cuMemcpyHtoD(device, source.data(), mib));
  EXPECT_CU(cu.cuMemcpyHtoD(device, pinned_block(8 * mib), 8 * mib));
  EXPECT_EQ(cu.cuMemcpyHtoD(device + 1, source.data(), size), CUDA_ERROR_INVALID_VALUE);

  CUgraph graph = nullptr;
  CUstream other = make_stream();
  ASSERT_CU(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_CU(cu.cuMemcpyHtoDAsync(device, source.data(), size, other));
  ASSERT_CU(cu.cuStreamEndCapture(stream, &graph));
  cu.cuGraphDestroy(graph);

  std::jthread([&] {
    os::cpu_mask::parse(std::to_string(sched_getcpu())).confine_this_thread();
    must(cu.cuCtxSetCurrent(primary));
    EXPECT_CU(cu.cuMemcpyHtoD(device, source.data(), size));
  }).join();
  EXPECT_EQ(newly_staged(), 0U);
}

TEST_F(staged, copies_to_a_pool_and_across_mappings_are_staged) {
  CUdeviceptr pooled = 0;
  ASSERT_CU(cu.cuMemAllocAsync(&pooled, size, stream));
  EXPECT_CU(cu.cuMemcpyHtoDAsync(pooled, source.data(), size, stream));
  EXPECT_EQ(newly_staged(), 1U);
  ASSERT_CU(cu.cuMemFreeAsync(pooled, stream));

  const mapped_parts range(cu, 8 * mib, {0, 1, 2});
  EXPECT_CU(cu.cuMemcpyHtoD(range.start + mib, source.data(), 20 * mib));
  EXPECT_EQ(newly_staged(), 1U);
}

TEST_F(staged, a_download_leaves_the_programs_mapping_whole) {
  ASSERT_CU(cu.cuMemcpyHtoD(device, source.data(), size));
  auto* memory = static_cast<char*>(
      mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_CU(cu.cuMemcpyDtoH(memory + mib, device, size));
  EXPECT_EQ(newly_staged(), 2U);
  // This fails on a range that has been split.
  memory = static_cast<char*>(mremap(memory, 2 * size, 3 * size, MREMAP_MAYMOVE));
  ASSERT_NE(memory, MAP_FAILED);
  EXPECT_EQ(std::memcmp(memory + mib, source.data(), size), 0);
  munmap(memory, 3 * size);
}

TEST_F(staged, a_failure_half_way_is_made_good_by_the_driver) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  fake::control().set_lateness(200);
  fake::control().fail("cuEventRecord", 3, CUDA_ERROR_UNKNOWN);
  ASSERT_CU(cu.cuMemcpyHtoD(device, source.data(), size));
  EXPECT_EQ(newly_staged(), 0U);
  EXPECT_TRUE(read(device, size) == source);
  EXPECT_EQ(newly_staged(), 1U);
}

}  // namespace headrace::testing
