#include <sys/mman.h>

#include "accelerate/accelerated.hpp"
#include "os/cpus.hpp"
#include "os/mapping.hpp"

namespace headrace::testing {

class untouched_memory : public accelerated_test {
 protected:
  static constexpr std::size_t size = 24 * mib;

  void SetUp() override {
    if (os::usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  }
  ~untouched_memory() override { munmap(memory, size); }

  unsigned char* memory = static_cast<unsigned char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(untouched_memory, a_download_into_it_is_staged) {
  const std::uint64_t before = done().staged_copies;
  const CUdeviceptr device = device_block(size);
  set(device, size, 0x5A);
  ASSERT_CU(cu.cuMemcpyDtoH(memory, device, size));
  EXPECT_EQ(done().staged_copies, before + 1);
  EXPECT_TRUE(all_are(memory, size, 0x5A));
}

TEST_F(untouched_memory, registering_it_changes_no_byte_and_splits_no_mapping) {
  memory[100] = memory[size - 100] = 7;
  ASSERT_CU(cu.cuMemHostRegister(memory + 64, size / 2 + 64, 0));
  EXPECT_TRUE(os::is_resident(memory + size / 4) && os::is_resident(memory + size / 2));
  EXPECT_FALSE(os::is_resident(memory + size / 4 * 3));
  ASSERT_CU(cu.cuMemHostUnregister(memory + 64));
  EXPECT_EQ(std::count(memory, memory + size, 0), size - 2);
  // This fails on a range of several mappings.
  void* grown = mremap(memory, size, 2 * size, MREMAP_MAYMOVE);
  ASSERT_NE(grown, MAP_FAILED);
  memory = static_cast<unsigned char*>(grown);
  munmap(memory + size, size);
}

}  // namespace headrace::testing
