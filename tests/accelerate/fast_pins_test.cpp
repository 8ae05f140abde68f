#include <sys/mman.h>
#include <sys/wait.h>

#include "accelerate/accelerated.hpp"
#include "os/mapping.hpp"

namespace headrace::testing {

class fast_pins : public accelerated_test {
 protected:
  void SetUp() override {
    if (!os::offers_huge_pages(4 * mib, os::on_fork::share))
      GTEST_SKIP() << "needs shared huge pages";
  }

  [[nodiscard]] std::uint64_t made() const { return done().fast_pins - before_; }

 private:
  std::uint64_t before_ = done().fast_pins;
};

TEST_F(fast_pins, look_like_the_drivers_own_allocations) {
  constexpr std::size_t size = 9 * mib + 100;
  void* block = pinned_block(size);
  ASSERT_EQ(made(), 1U);
  EXPECT_TRUE(all_are(block, size, 0));
  EXPECT_EQ(cu.cuMemHostUnregister(block), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cu.cuMemHostRegister(block, size, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cu.cuMemFreeHost(static_cast<char*>(block) + 4096), CUDA_ERROR_INVALID_VALUE);
  std::size_t bytes = 0;
  EXPECT_CU(cu.cuMemGetAddressRange(nullptr, &bytes, driver::address_of(block)));
  EXPECT_EQ(bytes, size);
  launch.fill(stream, driver::address_of(block), 0x01010101, size / 4);
  ASSERT_CU(cu.cuStreamSynchronize(stream));
  EXPECT_TRUE(all_are(block, size, 1));
}

TEST_F(fast_pins, are_shared_with_a_forked_child_as_the_drivers_are) {
  void* drivers = nullptr;
  ASSERT_CU(driver::cu().cuMemHostAlloc(&drivers, 10 * mib, 0));
  void* ours = pinned_block(10 * mib);
  ASSERT_EQ(made(), 1U);
  const pid_t child = fork();
  if (child == 0) {
    for (void* block : {drivers, ours}) std::memset(block, 9, 10 * mib);
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  EXPECT_TRUE(all_are(drivers, 10 * mib, 9));
  EXPECT_TRUE(all_are(ours, 10 * mib, 9));
  const CUdeviceptr device = device_block(10 * mib);
  ASSERT_CU(cu.cuMemcpyHtoD(device, ours, 10 * mib));
  EXPECT_TRUE(all_are(read(device, 10 * mib), 9));
  EXPECT_CU(driver::cu().cuMemFreeHost(drivers));
}

TEST_F(fast_pins, write_combined_and_small_blocks_are_left_to_the_driver) {
  void* block = nullptr;
  ASSERT_CU(cu.cuMemHostAlloc(&block, 11 * mib, CU_MEMHOSTALLOC_WRITECOMBINED));
  ASSERT_CU(cu.cuMemFreeHost(block));
  pinned_block(3 * mib);
  EXPECT_EQ(made(), 0U);
}

TEST_F(fast_pins, stay_mapped_if_the_driver_has_shut_down) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  void* block = pinned_block(13 * mib);
  ASSERT_EQ(made(), 1U);
  for (const char* name : {"cuPointerGetAttributes", "cuMemFreeHost", "cuMemHostUnregister"}) {
    fake::control().fail(name, 0, CUDA_ERROR_DEINITIALIZED);
  }
  EXPECT_EQ(cu.cuMemFreeHost(block), CUDA_ERROR_DEINITIALIZED);
  fake::control().reset();
  EXPECT_TRUE(all_are(block, 13 * mib, 0));
}

TEST_F(fast_pins, go_with_a_detached_context) {
  CUcontext doomed = nullptr;
  void* block = nullptr;
  void* detach = nullptr;
  ASSERT_CU(cu.resolver("cuCtxDetach", &detach, 12000, 0, nullptr));
  ASSERT_CU(cu.cuCtxCreate(&doomed, 0, 0));
  ASSERT_CU(cu.cuMemAllocHost(&block, 14 * mib));
  ASSERT_EQ(made(), 1U);
  ASSERT_CU(reinterpret_cast<driver::function<CUcontext>>(detach)(doomed));
  EXPECT_NE(msync(block, 4 * kib, MS_ASYNC), 0) << "it is still mapped";
}

TEST_F(fast_pins, a_refused_registration_falls_back_to_the_driver) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  fake::control().fail("cuMemHostRegister", 0, CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_TRUE(driver_holds(pinned_block(12 * mib)));
  EXPECT_EQ(fake::control().calls("cuMemHostRegister"), 1U);
  EXPECT_EQ(made(), 0U);
}

}  // namespace headrace::testing
