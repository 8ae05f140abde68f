#include "driver/pitched_copy.hpp"

#include <gtest/gtest.h>

#include <cstdint>

namespace headrace::driver {
namespace {

// Slices 1 and 2 of a volume on the device, into a volume on the host with a wider pitch.
CUDA_MEMCPY3D two_slices() {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = 100'000;
  copy.srcXInBytes = 8;
  copy.srcZ = 1;
  copy.srcPitch = 100;
  copy.dstMemoryType = CU_MEMORYTYPE_HOST;
  copy.dstHost = pointer_to(500'000);
  copy.dstDevice = 1;  // not the field that its type names
  copy.dstPitch = 200;
  copy.WidthInBytes = 50;
  copy.Height = copy.srcHeight = copy.dstHeight = 10;
  copy.Depth = 2;
  return copy;
}

TEST(pitched, whole_slices_are_one_tall_plane) {
  const pitched_copy copy = decode_pitched(two_slices());
  EXPECT_EQ(copy.bytes(), 1000U);
  const even_rows rows = as_even_rows(copy).value_or(even_rows{});
  EXPECT_EQ(rows.from, 101'008U);
  EXPECT_EQ(rows.to, 500'000U);
  EXPECT_EQ(rows.count, 20U);
}

TEST(pitched, a_plane_needs_no_heights) {
  CUDA_MEMCPY2D plane{};
  plane.srcMemoryType = plane.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  plane.srcDevice = 1000;
  plane.dstDevice = 9000;
  plane.dstY = 3;
  plane.srcPitch = plane.dstPitch = plane.WidthInBytes = 64;
  plane.Height = 5;
  const even_rows rows = as_even_rows(decode_pitched(plane)).value_or(even_rows{});
  EXPECT_EQ(rows.to, 9192U);
  EXPECT_EQ(rows.count, 5U);
}

TEST(pitched, other_shapes_are_no_plane) {
  using change = void (*)(CUDA_MEMCPY3D&);
  const change changes[] = {
      [](CUDA_MEMCPY3D& copy) { copy.dstHeight = 11; },
      [](CUDA_MEMCPY3D& copy) { copy.srcY = 1; },
      [](CUDA_MEMCPY3D& copy) { copy.srcXInBytes = 51; },
      [](CUDA_MEMCPY3D& copy) { copy.srcXInBytes = SIZE_MAX; },
      [](CUDA_MEMCPY3D& copy) { copy.srcMemoryType = CU_MEMORYTYPE_ARRAY; },
      [](CUDA_MEMCPY3D& copy) { copy.dstLOD = 1; },
  };
  for (const change& each : changes) {
    CUDA_MEMCPY3D copy = two_slices();
    each(copy);
    EXPECT_FALSE(as_even_rows(decode_pitched(copy))) << "change " << &each - changes;
  }
}

}  // namespace
}  // namespace headrace::driver
