#pragma once

#include <cstdint>
#include <vector>

#include "driver/api.hpp"

namespace headrace::library {

/// The handle of `device`, which may be `current_device`. Initialises the driver only.
CUdevice device_for(int device);

/// The context that the library works in for `device`, which may be `current_device`: the calling
/// thread's if it is on that device, else the device's primary context, which the CUDA runtime
/// uses too. Starts CUDA if need be. Like the runtime, it binds a thread that has no context to
/// device 0.
CUcontext context_for(int device);

CUdevice device_of(CUcontext context);

/// Unlike the handle, this changes when a device is reset. 0 if the context is gone.
std::uint64_t id_of(CUcontext context) noexcept;

/// A default stream belongs to the calling thread's context.
CUcontext context_of(CUstream stream);

std::uint64_t id_of(CUstream stream);

/// Throws `misuse_error`, naming `who`, unless `stream` is a default stream or is in `context`.
void require_stream_in(CUcontext context, CUstream stream, const char* who);

/// The primary contexts that are running, and the calling thread's.
std::vector<CUcontext> active_contexts();

inline bool is_default_stream(CUstream stream) {
  return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

}  // namespace headrace::library
