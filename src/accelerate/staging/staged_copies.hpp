#pragma once

// Offers the program's copies to the copy engine. Each returns nothing if the copy is still to be
// made.

#include "transfer/engine.hpp"

namespace headrace::accelerate {

struct copy_order {
  CUstream stream;
  bool asynchronous;
  std::function<CUresult()> by_driver;
};

std::optional<CUresult> stage(const transfer::copy_job& work, const copy_order& order);

/// For a call that leaves the direction to the pointers.
std::optional<CUresult> stage(CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                              const copy_order& order);

std::optional<CUresult> stage(const CUDA_MEMCPY2D& copy, const copy_order& order);
std::optional<CUresult> stage(const CUDA_MEMCPY3D& copy, const copy_order& order);

/// The start of a pitched copy's source or destination; 0 if that is an array.
template <class Copy>
CUdeviceptr source_of(const Copy& copy) {
  if (copy.srcMemoryType == CU_MEMORYTYPE_ARRAY) return 0;
  return copy.srcMemoryType == CU_MEMORYTYPE_HOST ? driver::address_of(copy.srcHost)
                                                  : copy.srcDevice;
}

template <class Copy>
CUdeviceptr destination_of(const Copy& copy) {
  if (copy.dstMemoryType == CU_MEMORYTYPE_ARRAY) return 0;
  return copy.dstMemoryType == CU_MEMORYTYPE_HOST ? driver::address_of(copy.dstHost)
                                                  : copy.dstDevice;
}

}  // namespace headrace::accelerate
