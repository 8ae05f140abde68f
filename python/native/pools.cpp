#include "native/pools.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>

#include "driver/api.hpp"
#include "native/hooks.hpp"
#include "text/notice.hpp"

namespace headrace::python {
namespace {

constexpr int most_devices = 128;  // PyTorch numbers them with a signed byte

constinit std::array<std::atomic<headrace_device_pool*>, most_devices> pools{};
constinit std::atomic<int> device_span{0};
constinit std::atomic<bool> forked{false};

constinit std::mutex setup_mutex;  // guards the next two, and the making of pools
constinit std::array<std::size_t, most_devices> limits{};
constinit int chosen_backing = HEADRACE_BACKING_AUTOMATIC;

struct failure {
  headrace_status status = HEADRACE_OK;
  const char* message = "";
};
constinit thread_local failure last_failure;

bool succeeded(headrace_status status) {
  if (status != HEADRACE_OK) last_failure = {status, headrace_last_error()};
  return status == HEADRACE_OK;
}

// Both frameworks reach other devices' memory through `cudaDeviceEnablePeerAccess`, which does not
// cover virtual memory.
int default_backing() {
  const driver::entry_points* cu = driver::try_cu();
  int devices = 0;
  if (cu != nullptr && cu->cuInit(0) == CUDA_SUCCESS) cu->cuDeviceGetCount(&devices);
  return devices > 1 ? HEADRACE_BACKING_PLAIN : HEADRACE_BACKING_AUTOMATIC;
}

headrace_device_pool* make_pool(int device) {
  if (device < 0 || device >= most_devices) {
    last_failure = {HEADRACE_MISUSE, "the device number is out of range"};
    return nullptr;
  }
  const std::lock_guard lock(setup_mutex);
  headrace_device_pool* pool = pools[device].load();
  if (pool != nullptr) return pool;
  const headrace_device_pool_options options{
      .struct_size = sizeof options,
      .limit_bytes = limits[device],
      .backing = chosen_backing == HEADRACE_BACKING_AUTOMATIC ? default_backing() : chosen_backing};
  if (!succeeded(headrace_device_pool_create(&pool, device, &options))) return nullptr;
  if (device_span == 0) pthread_atfork(nullptr, nullptr, [] { forked = true; });
  pools[device] = pool;
  if (device >= device_span) device_span = device + 1;
  return pool;
}

}  // namespace

bool set_limit(int device, std::size_t bytes) {
  const std::lock_guard lock(setup_mutex);
  if (headrace_python_pool(device) != nullptr) return false;
  limits.at(device) = bytes;
  return true;
}

bool is_forked_child() noexcept { return forked.load(std::memory_order_relaxed); }

void print_if_failed(headrace_status status) noexcept {
  // After a kernel's fault or the driver's shutdown every call fails, and the program knows why.
  if (status == HEADRACE_OK || status == HEADRACE_CUDA_ERROR) return;
  headrace::text::verbatim_notice(headrace_last_error());
}

}  // namespace headrace::python

namespace python = headrace::python;

bool headrace_python_configure(std::size_t limit_bytes, int backing) noexcept {
  const std::lock_guard lock(python::setup_mutex);
  if (python::device_span != 0) return false;
  python::limits.fill(limit_bytes);
  python::chosen_backing = backing;
  return true;
}

headrace_device_pool* headrace_python_pool(int device) noexcept {
  return device >= 0 && device < python::most_devices ? python::pools[device].load() : nullptr;
}

int headrace_python_device_span() noexcept { return python::device_span; }

void* headrace_python_allocate(std::size_t bytes, int device, CUstream stream) noexcept {
  if (python::is_forked_child()) {
    python::last_failure = {HEADRACE_MISUSE,
                            "CUDA cannot be used after a fork: use the 'spawn' start method"};
    return nullptr;
  }
  headrace_device_pool* pool = headrace_python_pool(device);
  if (pool == nullptr) pool = python::make_pool(device);
  void* block = nullptr;
  if (pool != nullptr) python::succeeded(headrace_device_allocate(pool, &block, bytes, stream));
  return block;
}

headrace_status headrace_python_last_status() noexcept { return python::last_failure.status; }
const char* headrace_python_last_error() noexcept { return python::last_failure.message; }

void headrace_python_free(void* block, int device) noexcept {
  if (block == nullptr || python::is_forked_child()) return;
  python::print_if_failed(
      headrace_device_deallocate_on_own_stream(headrace_python_pool(device), block));
}
