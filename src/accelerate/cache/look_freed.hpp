#pragma once

// Makes a kept block look freed. The driver is left to say so, since it has other errors that come
// first, such as a failed kernel's, and a refused call can also spoil a capture.

#include "accelerate/activity.hpp"
#include "accelerate/auto/habits.hpp"
#include "accelerate/cache/block_cache.hpp"
#include "accelerate/contexts.hpp"
#include "driver/api.hpp"

namespace headrace::accelerate {

/// Never mapped, so the driver answers for it as for a freed block.
inline constexpr CUdeviceptr nowhere = 4096;

inline CUdeviceptr as_driver_should_see(CUdeviceptr address) {
  return looks_freed(address) ? nowhere : address;
}

inline void* as_driver_should_see(void* pointer) {
  return driver::pointer_to(as_driver_should_see(driver::address_of(pointer)));
}

/// Looks at each of the program's copies. False if it names a freed block.
inline bool screen_copy(CUdeviceptr to, CUdeviceptr from, CUstream stream) {
  note_short_work();
  note_stream(stream);
  if (several_contexts.load(std::memory_order_relaxed)) note_copy(to, from, stream);
  return !looks_freed(to) && !looks_freed(from);
}

/// The answer to a copy that names a freed block. `nowhere` will not do for a copy, which would
/// take it for pageable memory.
inline CUresult refuse_copy(CUstream stream) {
  const CUresult result = driver::cu().cuMemcpyDtoDAsync(0, 0, 1, stream);
  return result != CUDA_SUCCESS ? result : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace headrace::accelerate
