#include "interpose/registry.hpp"

#include <dlfcn.h>

#include <cstring>
#include <span>
#include <utility>

#include "driver/api.hpp"
#include "os/loader.hpp"
#include "text/notice.hpp"

// The linker defines these around the section that HEADRACE_HOOK fills.
extern "C" [[gnu::visibility("hidden")]] headrace::interpose::hook* __start_headrace_hooks[];
extern "C" [[gnu::visibility("hidden")]] headrace::interpose::hook* __stop_headrace_hooks[];

namespace headrace::interpose {
namespace {

std::span<hook* const> all_hooks() { return {__start_headrace_hooks, __stop_headrace_hooks}; }

// Nothing here takes a lock, since a caller may hold the loader's. Threads that race store the same
// values.

// The file that the driver's own answers point into: not libcuda.so.1, if that is a shim.
const char* file_behind_shim() {
  return os::file_holding(reinterpret_cast<const void*>(driver::cu().cuInit));
}

// A shim may export functions that the driver behind it lacks, so that one is asked too.
bool predates_cuda_12(void* library) {
  if (os::loader_dlsym()(library, "cuGetProcAddress_v2") == nullptr) return true;
  const auto get_version = reinterpret_cast<PFN_cuDriverGetVersion_v2020>(
      os::loader_dlsym()(library, "cuDriverGetVersion"));
  int version = 0;
  return get_version != nullptr && get_version(&version) == CUDA_SUCCESS && version > 0 &&
         version < 12000;
}

void resolve_hooks() {
  void* behind = dlopen(file_behind_shim(), RTLD_LAZY | RTLD_NOLOAD);
  const auto is_exported = [&](const hook& each) {
    if (each.exported != nullptr) return true;
    void* found = behind != nullptr ? os::loader_dlsym()(behind, each.symbol) : nullptr;
    return found != nullptr && found != each.wrapper();
  };
  for (hook* each : all_hooks()) {
    // For a version that it lacks, a driver may answer with an older function of that name.
    if (!is_exported(*each)) continue;
    void* resolved = driver::resolve<void*>(each->name, each->version, each->per_thread);
    if (resolved != each->wrapper()) each->resolved = resolved;
  }
}

void bind_to_driver() {
  if (driver::try_cu() != nullptr) {
    resolve_hooks();
    bound_state = driver_state::ready;
  } else if (predates_cuda_12(driver::loaded_library()) &&
             bound_state.exchange(driver_state::too_old) == driver_state::unbound) {
    text::verbatim_notice("this NVIDIA driver is older than CUDA 12; passing every call through");
  }
  dlerror();  // symbols that this driver lacks are no error of the program's
}

}  // namespace

bool find_exports() noexcept {
  static constinit std::atomic<bool> found{false};
  if (found) return true;
  void* library = driver::loaded_library();
  if (library == nullptr) return false;
  for (hook* each : all_hooks()) each->exported = os::loader_dlsym()(library, each->symbol);
  dlerror();
  found = true;
  return true;
}

driver_state try_to_bind() noexcept {
  // A driver that calls its own exported functions while it answers us arrives here again.
  static constinit thread_local bool binding = false;
  if (find_exports() && !std::exchange(binding, true)) {
    bind_to_driver();
    binding = false;
  }
  return bound_state;
}

bool is_in_driver(const void* code) noexcept {
  const std::string_view path = os::file_holding(code);
  if (path.substr(path.rfind('/') + 1).starts_with("libcuda.so")) return true;
  return bound_state == driver_state::ready && path == file_behind_shim();
}

const hook* hook_for_symbol(const char* symbol) noexcept {
  // A sanitizer looks up `cuserid` while it starts, when calls to the C library would crash.
  if (symbol == nullptr || symbol[0] != 'c' || symbol[1] != 'u' || symbol[2] > 'Z') return nullptr;
  for (const hook* each : all_hooks()) {
    if (std::strcmp(each->symbol, symbol) == 0) return each;
  }
  return nullptr;
}

void* wrapper_for(const char* name, void* function) noexcept {
  if (function == nullptr) return nullptr;
  for (const hook* each : all_hooks()) {
    const bool same = each->resolved.load(std::memory_order_relaxed) == function ||
                      each->exported.load(std::memory_order_relaxed) == function;
    if (same && std::strcmp(each->name, name) == 0) return each->wrapper();
  }
  return function;
}

}  // namespace headrace::interpose
