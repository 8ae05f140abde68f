// Programs with and without start-up to gain.

#include <atomic>
#include <thread>

#include "program.hpp"

namespace programs {

HEADRACE_PROGRAM(host_work_then_start) {
  host_work(100ms);
  start_cuda();
  must(cuMemFree(device_block(mib)));
}

// What the runtime makes of a leading cudaFree(0).
HEADRACE_PROGRAM(leading_null_free) {
  start_cuda();
  cuMemFree(0);
  const testing::kernels gpu = load_kernels();
  gpu.spin(nullptr, 20ms);
  must(cuCtxSynchronize());
}

HEADRACE_PROGRAM(peer_access) {
  start_cuda();
  CUcontext own = nullptr;
  must(cuCtxGetCurrent(&own));
  cuCtxEnablePeerAccess(own, 0);  // refused, but recorded all the same
}

HEADRACE_PROGRAM(start_on_another_thread) {
  std::atomic<CUcontext> context = nullptr;
  const std::jthread starter([&] {
    start_cuda();
    CUcontext made = nullptr;
    must(cuCtxGetCurrent(&made));
    context = made;
  });
  while (context == nullptr) host_work(100ms);
  must(cuCtxSetCurrent(context));
  must(cuMemFree(device_block(mib)));
}

}  // namespace programs
