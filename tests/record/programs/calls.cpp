// Programs that make the calls around a transfer: host copies, queries, handles and module loads.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "program.hpp"

extern "C" {
[[gnu::weak]] int cublasCreate_v2(CUdeviceptr*);
[[gnu::weak]] int cufftXtMakePlanMany(int, int, int, int, int, int, int, int, int, int, int, int,
                                      int, int);
}

namespace programs {

void insist(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

HEADRACE_PROGRAM(copies_on_the_host) {
  start_cuda();
  void* source = untouched_memory(8 * mib);
  void* fresh = untouched_memory(8 * mib);
  for (const std::size_t bytes : {8 * mib, 4 * mib - 1}) std::memset(source, 7, bytes);
  for (const std::size_t bytes : {8 * mib, 4 * mib - 1, 5 * mib}) std::memcpy(fresh, source, bytes);
  must(cuMemcpyHtoD(device_block(8 * mib), fresh, 8 * mib));

  const int file = memfd_create("weights", 0);
  insist(write(file, source, 6 * mib) == 6 * mib, "no file");
  insist(pread(file, fresh, 8 * mib, 0) == 6 * mib, "a short read is wrong");
  insist(read(file, fresh, 8 * mib) == 0, "the offset is wrong");
  insist(read(-1, fresh, 8 * mib) == -1 && errno == EBADF, "the error is wrong");
}

HEADRACE_PROGRAM(uploads_again) {
  start_cuda();
  std::vector<char> weights(mib, 1);
  const CUdeviceptr block = device_block(mib);
  for (const int value : {1, 1, 2, 2}) {
    std::memset(weights.data(), value, mib / 16);
    must(cuMemcpyHtoD(block, weights.data(), mib));
  }
  must(cuMemcpyHtoD(block, weights.data(), mib / 2));
  for (const std::size_t label : {50'001, 70'001}) {
    std::memset(weights.data(), 0, mib);
    weights[label] = 1;
    must(cuMemcpyHtoD(block, weights.data(), mib / 4));
  }
}

HEADRACE_PROGRAM(makes_and_asks) {
  start_cuda();
  const CUdeviceptr block = device_block(mib);
  must(cuMemsetD32(block, 0, 100));
  must(cuMemsetD2D16(block, 512, 0, 10, 3));
  std::size_t bytes = 0;
  must(cuMemGetInfo(&bytes, &bytes));
  must(cuStreamDestroy(make_stream()));
  CUevent event = nullptr;
  must(cuEventCreate(&event, 0));
  must(cuEventDestroy(event));
  CUarray array = nullptr;
  const CUDA_ARRAY_DESCRIPTOR shape{64, 64, CU_AD_FORMAT_FLOAT, 1};
  must(cuArrayCreate(&array, &shape));
  must(cuArrayDestroy(array));
  int rate = 0;
  must(cuDeviceGetAttribute(&rate, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
}

HEADRACE_PROGRAM(makes_a_handle) {
  start_cuda();
  insist(dlsym(RTLD_DEFAULT, "cublasCreate_v2") == nullptr && dlerror() != nullptr,
         "a library seems to be loaded");
  CUdeviceptr handle = 0;
  insist(dlopen(std::getenv("LIBRARY"), RTLD_LAZY | RTLD_LOCAL) != nullptr, "no library");
  insist(cublasCreate_v2(&handle) == 0 && handle != 0, "no handle");
  dlopen(std::getenv("LIBRARY"), RTLD_LAZY | RTLD_GLOBAL);
  insist(cufftXtMakePlanMany(1, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 3) == 123,
         "arguments were lost");
}

HEADRACE_PROGRAM(makes_a_handle_through_shims) {
  start_cuda();
  CUdeviceptr handle = 0;
  insist(dlopen(std::getenv("LIBRARY"), RTLD_LAZY | RTLD_GLOBAL) != nullptr, "no library");
  insist(cublasCreate_v2(&handle) == 0 && handle != 0, "no handle");
  insist(dlsym(RTLD_DEFAULT, "cublasCreate_v2") == reinterpret_cast<void*>(cublasCreate_v2),
         "a look-up skips the shims");
}

// As the runtime loads what nvcc built for MACHINE_CODE, with PTX for 7.5.
HEADRACE_PROGRAM(loads_a_fat_binary) {
  start_cuda();
  const auto architecture =
      static_cast<std::uint32_t>(std::strtoul(std::getenv("MACHINE_CODE"), nullptr, 10));
  static const std::uint32_t fat_binary[] = {
      0xBA55ED50, 0x100001,  112, 0, 0x1010002, 48, 8, 0, 0,  0, 0, architecture, 0, 0, 0x11, 0, 0,
      0,          0x1010001, 48,  8, 0,         0,  0, 0, 75, 0, 0, 0x11,         0, 0, 0};
  // Only what is linked in outlasts the call that loads it.
  std::vector<std::uint32_t> on_heap(std::begin(fat_binary), std::end(fat_binary));
  struct {
    std::uint32_t magic = 0x466243B1;
    std::uint32_t version = 1;
    const void* data = nullptr;
  } wrapper{.data = fat_binary};
  if (std::getenv("ON_HEAP") != nullptr) wrapper.data = on_heap.data();
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  CUfunction function = nullptr;
  must(cuLibraryLoadData(&library, &wrapper, nullptr, nullptr, 0, nullptr, nullptr, 0));
  wrapper = {};
  on_heap.assign(on_heap.size(), 0);
  must(cuLibraryGetKernel(&kernel, library, "fill"));
  must(cuKernelGetFunction(&function, kernel));
}

}  // namespace programs
