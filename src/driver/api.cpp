#include "driver/api.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <atomic>
#include <headrace/error.hpp>
#include <memory>

#include "os/loader.hpp"

namespace headrace::driver {
namespace {

constexpr const char* library_name = "libcuda.so.1";

std::unique_ptr<entry_points> load() {
  void* library = dlopen(library_name, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    throw cuda_error(CUDA_ERROR_NO_DEVICE, "no NVIDIA driver found: libcuda.so.1 cannot be loaded");
  }
  auto table = std::make_unique<entry_points>();
  table->resolver = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      os::loader_dlsym()(library, "cuGetProcAddress_v2"));
  if (table->resolver == nullptr) {
    throw cuda_error(CUDA_ERROR_NOT_SUPPORTED, "the NVIDIA driver is older than CUDA 12");
  }
  const auto find = [&]<class Function>(Function& member, const char* name, int version) {
    if (version > 12000 && version > table->version) return;  // see `resolve`
    void* function = nullptr;
    table->resolver(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (function == nullptr && version <= 12000) {
      throw cuda_error(CUDA_ERROR_NOT_FOUND,
                       fmt::format("no working NVIDIA driver: libcuda.so.1 lacks {}", name));
    }
    member = reinterpret_cast<Function>(function);
  };
  find(table->cuDriverGetVersion, "cuDriverGetVersion", 2020);
  if (table->cuDriverGetVersion(&table->version) != CUDA_SUCCESS) {
    throw cuda_error(CUDA_ERROR_NOT_FOUND,
                     "no working NVIDIA driver: libcuda.so.1 does not tell its version");
  }
#define HEADRACE_FIND(name, version) find(table->name, #name, version);
  HEADRACE_DRIVER_ENTRY_POINTS(HEADRACE_FIND)
#undef HEADRACE_FIND
  return table;
}

}  // namespace

const entry_points& cu() {
  // Threads race to load instead of waiting for each other: one of them may be inside a library's
  // constructor, holding the loader's lock that the other needs.
  static constinit std::atomic<const entry_points*> shared{nullptr};
  const entry_points* table = shared.load(std::memory_order_acquire);
  if (table != nullptr) return *table;
  auto ours = load();
  return shared.compare_exchange_strong(table, ours.get()) ? *ours.release() : *table;
}

const entry_points* try_cu() noexcept {
  try {
    return &cu();
  } catch (const std::exception&) {
    return nullptr;
  }
}

void* loaded_library() noexcept {
  static constinit std::atomic<void*> handle{nullptr};
  if (handle.load() == nullptr) handle = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  return handle.load();
}

void fail(CUresult result, const char* what) {
  const char* name = nullptr;
  const char* text = nullptr;
  cu().cuGetErrorName(result, &name);
  cu().cuGetErrorString(result, &text);
  throw cuda_error(result,
                   fmt::format("{}: {} ({})", what, text != nullptr ? text : "unknown error",
                               name != nullptr ? name : std::to_string(result)));
}

void initialize() { check_start(cu().cuInit(0)); }

void check_start(CUresult result) {
  if (result == CUDA_ERROR_NO_DEVICE) {
    throw cuda_error(result, "no GPU found: check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  check(result, "the NVIDIA driver did not start");
}

}  // namespace headrace::driver
