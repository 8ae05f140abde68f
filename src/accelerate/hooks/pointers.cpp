// Other calls that take an address. A kept block must look freed to them, and some of them make a
// block known outside the process, by an identity that would change if it were really freed.

#include <algorithm>
#include <span>

#include "accelerate/cache/look_freed.hpp"
#include "interpose/hook.hpp"

namespace headrace::accelerate {
namespace {

bool reveals_identity(CUpointer_attribute attribute) {
  return attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID ||
         attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS ||
         attribute == CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID;
}

constexpr auto on_set = [](const auto& real, CUdeviceptr address, auto... rest) {
  note_short_work();
  return real(as_driver_should_see(address), rest...);
};

constexpr auto on_write = [](const auto& real, CUstream stream, CUdeviceptr address, auto... rest) {
  return real(stream, as_driver_should_see(address), rest...);
};

constexpr auto on_attribute = [](const auto& real, void* answer, CUpointer_attribute attribute,
                                 CUdeviceptr address) {
  if (reveals_identity(attribute)) never_keep_block(address);
  return real(answer, attribute, as_driver_should_see(address));
};

constexpr auto on_attributes = [](const auto& real, unsigned size, CUpointer_attribute* attributes,
                                  void** answers, CUdeviceptr address) {
  const std::span wanted(attributes, attributes != nullptr ? size : 0);
  if (std::ranges::any_of(wanted, reveals_identity)) never_keep_block(address);
  const CUdeviceptr seen = as_driver_should_see(address);
  const CUresult result = real(size, attributes, answers, seen);
  if (result != CUDA_SUCCESS || seen == address) return result;
  // An unknown address is its own host pointer.
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    auto* answer = static_cast<CUdeviceptr*>(answers[i]);
    if (wanted[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER && *answer == nowhere) *answer = address;
  }
  return result;
};

constexpr auto on_set_attribute = [](const auto& real, const void* value,
                                     CUpointer_attribute attribute, CUdeviceptr address) {
  never_keep_block(address);
  return real(value, attribute, as_driver_should_see(address));
};

constexpr auto on_export = [](const auto& real, auto* handle, CUdeviceptr address, auto... rest) {
  never_keep_block(address);
  return real(handle, as_driver_should_see(address), rest...);
};

constexpr auto on_range = [](const auto& real, CUdeviceptr* start, std::size_t* bytes,
                             CUdeviceptr address) {
  return real(start, bytes, as_driver_should_see(address));
};

constexpr auto on_host_query = [](const auto& real, auto* answer, void* pointer, auto... rest) {
  return real(answer, as_driver_should_see(pointer), rest...);
};

}  // namespace

HEADRACE_HOOK(cuPointerGetAttribute, on_attribute)
HEADRACE_HOOK(cuPointerGetAttributes, on_attributes)
HEADRACE_HOOK(cuPointerSetAttribute, on_set_attribute)
HEADRACE_HOOK(cuIpcGetMemHandle, on_export)
HEADRACE_HOOK(cuMemGetHandleForAddressRange, on_export)
HEADRACE_HOOK(cuMemGetAddressRange_v2, on_range)
HEADRACE_HOOK(cuMemHostGetDevicePointer_v2, on_host_query)
HEADRACE_HOOK(cuMemHostGetFlags, on_host_query)

HEADRACE_HOOK(cuMemsetD8_v2, on_set)
HEADRACE_HOOK(cuMemsetD16_v2, on_set)
HEADRACE_HOOK(cuMemsetD32_v2, on_set)
HEADRACE_HOOK(cuMemsetD2D8_v2, on_set)
HEADRACE_HOOK(cuMemsetD2D16_v2, on_set)
HEADRACE_HOOK(cuMemsetD2D32_v2, on_set)
HEADRACE_HOOK(cuMemsetD8Async, on_set)
HEADRACE_HOOK(cuMemsetD16Async, on_set)
HEADRACE_HOOK(cuMemsetD32Async, on_set)
HEADRACE_HOOK(cuMemsetD2D8Async, on_set)
HEADRACE_HOOK(cuMemsetD2D16Async, on_set)
HEADRACE_HOOK(cuMemsetD2D32Async, on_set)
HEADRACE_HOOK(cuStreamWriteValue32_v2, on_write)
HEADRACE_HOOK(cuStreamWriteValue64_v2, on_write)

}  // namespace headrace::accelerate
