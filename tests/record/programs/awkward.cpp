// Programs that make the recorder's life hard.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "program.hpp"

namespace programs {

void allocate_and_free(int times) {
  for (int i = 0; i < times; ++i) must(cuMemFree(device_block(4096)));
}

HEADRACE_PROGRAM(brief) {
  start_cuda();
  allocate_and_free(1);
  std::puts("done");
}

void from_the_left() { allocate_and_free(1); }
void from_the_right() { allocate_and_free(1); }

HEADRACE_PROGRAM(two_callers) {
  start_cuda();
  for (const auto caller : {from_the_left, from_the_right, from_the_left, from_the_right}) caller();
}

HEADRACE_PROGRAM(killed) {
  start_cuda();
  allocate_and_free(10);
  raise(SIGKILL);
}

HEADRACE_PROGRAM(fails) {
  start_cuda();
  std::exit(7);
}

HEADRACE_PROGRAM(many_calls) {
  start_cuda();
  // As a daemon would. The recorder must not count on a descriptor of its own.
  if (std::getenv("CLOSE_DESCRIPTORS") != nullptr) closefrom(3);
  for (int i = 0; i < 30'000; ++i) must(cuCtxSynchronize());
  std::puts("done");
}

HEADRACE_PROGRAM(many_threads) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      start_cuda();
      allocate_and_free(500);
    });
  }
}

HEADRACE_PROGRAM(forks_workers) {
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() != 0) continue;
    host_work(50ms);
    brief();
    return;
  }
  while (wait(nullptr) > 0) {
  }
}

HEADRACE_PROGRAM(forks_after_cuda) {
  start_cuda();
  if (fork() == 0) std::exit(0);
  int status = 1;
  wait(&status);
  allocate_and_free(1);
  std::exit(status);
}

HEADRACE_PROGRAM(picks_its_device) {
  host_work(50ms);
  setenv("CUDA_VISIBLE_DEVICES", "0", 1);
  brief();
}

HEADRACE_PROGRAM(captures_a_graph) {
  start_cuda();
  CUstream stream = make_stream();
  const CUdeviceptr block = device_block(mib);
  const CUdeviceptr unrelated = device_block(mib);
  void* pinned = nullptr;
  must(cuMemAllocHost(&pinned, mib));
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  must(cuMemcpyHtoDAsync(block, pinned, mib, stream));
  must(cuMemFree(unrelated));
  CUgraph graph = nullptr;
  must(cuStreamEndCapture(stream, &graph), "ending the capture");
}

// With the version of the reset that the runtime asks for.
HEADRACE_PROGRAM(calls_back_and_resets) {
  start_cuda();
  must(cuLaunchHostFunc(make_stream(), [](void*) {}, nullptr));
  must(cuCtxSynchronize());
  void* reset = nullptr;
  must(cuGetProcAddress("cuDevicePrimaryCtxReset", &reset, 7000, 0, nullptr));
  must(reinterpret_cast<CUresult (*)(CUdevice)>(reset)(0));
}

HEADRACE_PROGRAM(makes_virtual_memory) {
  start_cuda();
  const CUmemAllocationProp on_device{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle handle = 0;
  must(cuMemCreate(&handle, 2 * mib, &on_device, 0));
  must(cuMemRelease(handle));
}

}  // namespace programs
