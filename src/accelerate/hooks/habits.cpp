// Calls that `--auto` needs to know of, and no other technique does.

#include "accelerate/auto/habits.hpp"

#include "accelerate/cache/block_cache.hpp"
#include "interpose/hook.hpp"

namespace headrace::accelerate {
namespace {

constexpr auto on_new_stream = [](const auto& real, auto... arguments) {
  note_new_stream();
  return retry_if_out_of_memory(real, arguments...);
};

constexpr auto on_context_flags = [](const auto& real, CUdevice device, unsigned flags) {
  // The runtime sets this one itself, and every context has it.
  if ((flags & ~unsigned{CU_CTX_MAP_HOST}) != 0) note_habit(&policy::habits::own_context);
  return real(device, flags);
};

}  // namespace

HEADRACE_HOOK(cuStreamCreate, on_new_stream)
HEADRACE_HOOK(cuStreamCreateWithPriority, on_new_stream)
HEADRACE_HOOK(cuDevicePrimaryCtxSetFlags_v2, on_context_flags)
HEADRACE_HOOK(cuDevicePrimaryCtxSetFlags, on_context_flags)

}  // namespace headrace::accelerate
