// The calls with which a program starts a profiler of its own. We step aside before each goes on.

#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "interpose/hook.hpp"
#include "os/loader.hpp"
#include "record/cupti/gpu_activity.hpp"
#include "record/stacks/modules.hpp"

namespace headrace::record {

// All of them take at most four pointers or integers, which go in registers and pass through as is.
using cupti_function = int (*)(void*, void*, void*, void*);

struct cupti_hook {
  const char* name;
  std::atomic<void*> real{nullptr};

  int call(void* first, void* second, void* third, void* fourth) {
    constexpr int not_initialized = 15;
    step_aside();
    if (real == nullptr) real = os::loader_dlsym()(RTLD_NEXT, name);
    // A Python extension's libraries are not in the global scope.
    if (void* library = real == nullptr ? loaded_library_named("libcupti.so") : nullptr) {
      real = os::loader_dlsym()(library, name);
    }
    if (real == nullptr) return not_initialized;
    return reinterpret_cast<cupti_function>(real.load())(first, second, third, fourth);
  }
};

#define HEADRACE_PROFILER_CALLS(X)          \
  X(cuptiSubscribe)                         \
  X(cuptiSubscribe_v2)                      \
  X(cuptiActivityRegisterCallbacks)         \
  X(cuptiActivitySetAttribute)              \
  X(cuptiActivityEnable)                    \
  X(cuptiActivityRegisterTimestampCallback) \
  X(cuptiFinalize)

#define HEADRACE_PROFILER_HOOK(name)                                                     \
  static constinit cupti_hook hook_##name{#name};                                        \
  [[gnu::visibility("default")]] int wrap_##name(void*, void*, void*, void*) asm(#name); \
  int wrap_##name(void* first, void* second, void* third, void* fourth) {                \
    return hook_##name.call(first, second, third, fourth);                               \
  }
HEADRACE_PROFILER_CALLS(HEADRACE_PROFILER_HOOK)
#undef HEADRACE_PROFILER_HOOK

}  // namespace headrace::record

void* headrace::interpose::on_cupti_symbol(const char* symbol, void* found) noexcept {
#define HEADRACE_PROFILER_SWAP(name)                               \
  if (std::strcmp(symbol, #name) == 0) {                           \
    void* wrapper = reinterpret_cast<void*>(&record::wrap_##name); \
    if (found != wrapper) record::hook_##name.real = found;        \
    return wrapper;                                                \
  }
  HEADRACE_PROFILER_CALLS(HEADRACE_PROFILER_SWAP)
#undef HEADRACE_PROFILER_SWAP
  return found;
}
