#include "library/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <headrace/memory_error.hpp>
#include <headrace/stream_ref.hpp>

#include "driver/scopes.hpp"

namespace headrace::library {

using driver::check;
using driver::cu;

CUdevice device_for(int device) {
  driver::initialize();
  CUdevice handle = 0;
  // compute-sanitizer reports every call that fails, so it is not made without a context.
  if (device == current_device && driver::current_context() != nullptr &&
      cu().cuCtxGetDevice(&handle) == CUDA_SUCCESS) {
    return handle;
  }
  if (cu().cuDeviceGet(&handle, device == current_device ? 0 : device) != CUDA_SUCCESS) {
    int count = 0;
    cu().cuDeviceGetCount(&count);
    throw cuda_error(CUDA_ERROR_INVALID_DEVICE,
                     fmt::format("there is no device {}: CUDA sees {}", device, count));
  }
  return handle;
}

CUcontext context_for(int device) {
  // After a device reset the thread's context has no id, until it is retained again.
  CUcontext current = driver::current_context();
  if (current != nullptr && id_of(current) != 0 &&
      (device == current_device || device == device_of(current))) {
    return current;
  }
  const CUdevice handle = device_for(device);
  // Never released, as with the runtime: the last release would destroy the program's memory.
  CUcontext primary = nullptr;
  check(cu().cuDevicePrimaryCtxRetain(&primary, handle), "creating a CUDA context");
  if (current == nullptr && handle == 0) cu().cuCtxSetCurrent(primary);
  return primary;
}

CUdevice device_of(CUcontext context) {
  const driver::context_scope scope(context);
  CUdevice device = 0;
  check(cu().cuCtxGetDevice(&device), "finding the context's device");
  return device;
}

std::uint64_t id_of(CUcontext context) noexcept {
  unsigned long long id = 0;
  return cu().cuCtxGetId(context, &id) == CUDA_SUCCESS ? id + 1 : 0;
}

CUcontext context_of(CUstream stream) {
  if (is_default_stream(stream)) return context_for(current_device);
  CUcontext context = nullptr;
  check(cu().cuStreamGetCtx(stream, &context), "finding the stream's context");
  return context;
}

std::uint64_t id_of(CUstream stream) {
  unsigned long long id = 0;
  check(cu().cuStreamGetId(stream, &id), "identifying the stream");
  return id;
}

void require_stream_in(CUcontext context, CUstream stream, const char* who) {
  if (is_default_stream(stream) || context_of(stream) == context) return;
  throw misuse_error(fmt::format(
      "{}: wrong stream: it belongs to another context, on device {}; the memory is on device {}",
      who, device_of(context_of(stream)), device_of(context)));
}

std::vector<CUcontext> active_contexts() {
  std::vector<CUcontext> contexts;
  int count = 0;
  cu().cuDeviceGetCount(&count);
  for (CUdevice device = 0; device < count; ++device) {
    unsigned flags = 0;
    int active = 0;
    CUcontext primary = nullptr;
    cu().cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (active == 0 || cu().cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS) continue;
    contexts.push_back(primary);
    cu().cuDevicePrimaryCtxRelease(device);
  }
  CUcontext current = driver::current_context();
  if (current != nullptr && std::ranges::count(contexts, current) == 0) contexts.push_back(current);
  return contexts;
}

}  // namespace headrace::library
