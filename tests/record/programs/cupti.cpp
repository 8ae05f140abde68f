// Programs that try the recorder's use of CUPTI.

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "program.hpp"

namespace programs {

void* load_library_in(const char* variable) {
  void* library = dlopen(std::getenv(variable), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

bool subscribes_through(void* library) {
  using callback = void (*)(void*, int, unsigned, const void*);
  const auto subscribe =
      reinterpret_cast<int (*)(void**, callback, void*)>(dlsym(library, "cuptiSubscribe"));
  void* subscriber = nullptr;
  return subscribe(&subscriber, [](void*, int, unsigned, const void*) {}, nullptr) == 0;
}

HEADRACE_PROGRAM(outlives_a_clock_change) {
  start_cuda();
  setenv("FAKE_CUPTI_CLOCK_SET", "1", 1);
  load_kernels().spin(nullptr, 1ms);
  must(cuCtxSynchronize());
}

HEADRACE_PROGRAM(many_kernels) {
  start_cuda();
  const testing::kernels gpu = load_kernels();
  for (int i = 0; i < 3000; ++i) gpu.spin(nullptr, 0ms);
  must(cuCtxSynchronize());
}

HEADRACE_PROGRAM(copies_to_a_peer) {
  start_cuda();
  CUcontext own = nullptr;
  must(cuCtxGetCurrent(&own));
  must(cuMemcpyPeer(device_block(mib), own, device_block(mib), own, mib));
  must(cuCtxSynchronize());
}

HEADRACE_PROGRAM(brings_its_runtime) {
  load_library_in("RUNTIME");
  start_cuda();
}

// Looks CUPTI up by handle, as JAX does.
HEADRACE_PROGRAM(profiles_itself) {
  start_cuda();
  const testing::kernels gpu = load_kernels();
  gpu.spin(nullptr, 1ms);
  must(cuCtxSynchronize());

  if (!subscribes_through(load_library_in("PROFILER"))) throw std::runtime_error("CUPTI was taken");
  const CUdeviceptr block = device_block(2 * mib);
  gpu.spin(nullptr, 200ms);
  must(cuMemFree(block));
}

// Loads CUPTI outside the global scope and calls it by name, as a Python extension does.
HEADRACE_PROGRAM(profiles_itself_from_an_extension) {
  start_cuda();
  void* own = load_library_in("PROFILER");
  if (!subscribes_through(RTLD_DEFAULT)) throw std::runtime_error("CUPTI was taken");
  if (subscribes_through(own)) throw std::runtime_error("the first call went to another CUPTI");
}

}  // namespace programs
