#pragma once

#include <cstddef>
#include <optional>

#include "driver/abi.hpp"

namespace headrace::driver {

/// Any of CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER. The values are the program's, and
/// may be anything.
struct pitched_copy {
  struct end {
    CUmemorytype type;
    CUdeviceptr base;  ///< 0 for an array
    std::size_t x;     ///< in bytes
    std::size_t y;
    std::size_t pitch;
    std::size_t z = 0;
    std::size_t slice_rows = 0;
  };

  end to;
  end from;
  std::size_t width;  ///< in bytes
  std::size_t height;
  std::size_t depth = 1;
  bool is_volume = false;
  bool sets_reserved_fields = false;

  [[nodiscard]] bool empty() const { return width == 0 || height == 0 || depth == 0; }
  [[nodiscard]] std::size_t bytes() const { return width * height * depth; }
};

template <class Copy>
pitched_copy decode_pitched(const Copy& given) {
  const auto base = [](CUmemorytype type, const void* host, CUdeviceptr device) -> CUdeviceptr {
    if (type == CU_MEMORYTYPE_ARRAY) return 0;
    return type == CU_MEMORYTYPE_HOST ? address_of(host) : device;
  };
  pitched_copy copy{
      .to = {given.dstMemoryType, base(given.dstMemoryType, given.dstHost, given.dstDevice),
             given.dstXInBytes, given.dstY, given.dstPitch},
      .from = {given.srcMemoryType, base(given.srcMemoryType, given.srcHost, given.srcDevice),
               given.srcXInBytes, given.srcY, given.srcPitch},
      .width = given.WidthInBytes,
      .height = given.Height};
  if constexpr (requires { given.Depth; }) {
    copy.is_volume = true;
    copy.depth = given.Depth;
    copy.to.z = given.dstZ;
    copy.to.slice_rows = given.dstHeight;
    copy.from.z = given.srcZ;
    copy.from.slice_rows = given.srcHeight;
    copy.sets_reserved_fields = given.srcLOD != 0 || given.dstLOD != 0;
  }
  if constexpr (requires { given.reserved0; }) {
    copy.sets_reserved_fields |= given.reserved0 != nullptr || given.reserved1 != nullptr;
  }
  return copy;
}

/// `count` rows of a copy's width, each a pitch after the one before.
struct even_rows {
  CUdeviceptr to;
  CUdeviceptr from;
  std::size_t count;
};

/// The copy as one plane. Nothing if it names an array, has gaps between its slices, or does not
/// fit its own pitches and heights.
std::optional<even_rows> as_even_rows(const pitched_copy& copy);

}  // namespace headrace::driver
