// The driver's own look-up function, in both its versions.

#include "interpose/registry.hpp"

namespace headrace::interpose {

constexpr auto look_up = [](const auto& real, const char* name, void** function, auto... rest) {
  const CUresult result = real(name, function, rest...);
  if (result == CUDA_SUCCESS && function != nullptr) *function = wrapper_for(name, *function);
  return result;
};

HEADRACE_HOOK(cuGetProcAddress, look_up)
HEADRACE_HOOK(cuGetProcAddress_v2, look_up)

}  // namespace headrace::interpose
