#pragma once

#include "driver/abi.hpp"
#include "driver/entry_point_list.hpp"

namespace headrace::driver {

/// The driver's functions, in their legacy-stream forms. Calls through this table bypass
/// Headrace's hooks, also when the process runs under `headrace run`.
struct entry_points {
#define HEADRACE_MEMBER(name, version) PFN_##name##_v##version name = nullptr;
  HEADRACE_DRIVER_ENTRY_POINTS(HEADRACE_MEMBER)
#undef HEADRACE_MEMBER

  PFN_cuGetProcAddress_v12000 resolver = nullptr;
  int version = 0;  ///< 12040 for CUDA 12.4
};

/// Loads the driver on first use, without initialising it.
/// Throws `cuda_error` if it is missing or predates CUDA 12. The next call then tries again.
const entry_points& cu();

/// The same, but null instead of an exception.
const entry_points* try_cu() noexcept;

/// The handle of the driver library if the process has already loaded it, else null.
void* loaded_library() noexcept;

/// A function that is not in the table, or null if the driver lacks it.
template <class Function>
Function resolve(const char* name, int version, bool per_thread_stream = false) {
  // CUDA 12 does not promise to refuse a version from its future, and might answer with an older
  // function of that name, which has other parameters.
  if (version > cu().version) return nullptr;
  void* function = nullptr;
  cu().resolver(name, &function, version,
                per_thread_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                  : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                nullptr);
  return reinterpret_cast<Function>(function);
}

/// Throws `cuda_error`, naming `what` was being done.
[[noreturn]] void fail(CUresult result, const char* what);

inline void check(CUresult result, const char* what) {
  if (result != CUDA_SUCCESS) fail(result, what);
}

/// `cuInit`. Throws a `cuda_error` that says whether the driver or the GPU is missing.
void initialize();

/// The same for the result of a `cuInit` that was called elsewhere.
void check_start(CUresult result);

}  // namespace headrace::driver
