// A program that finds the driver's functions through cuGetProcAddress, as NVIDIA's runtime does.
// Several threads make the first call at once, to the function that the argument names.

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

namespace {

void check(CUresult result) {
  if (result != CUDA_SUCCESS) std::_Exit(3);
}

void* exported(const char* symbol) { return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), symbol); }

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  auto resolver = reinterpret_cast<PFN_cuGetProcAddress_v12000>(exported("cuGetProcAddress_v2"));
  check(resolver("cuGetProcAddress", reinterpret_cast<void**>(&resolver), 12000, 0, nullptr));
  void* function = nullptr;
  check(resolver(name, &function, 12000, 0, nullptr));
  check(reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...));
}

void start(std::string_view first) {
  if (first == "cuInit") check(reinterpret_cast<PFN_cuInit_v2000>(exported("cuInit"))(0));
  if (int version = 0; first == "cuDriverGetVersion") {
    check(reinterpret_cast<PFN_cuDriverGetVersion_v2020>(exported("cuDriverGetVersion"))(&version));
  }
  call("cuInit", 0U);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::vector<std::thread> threads(4);
  for (std::thread& each : threads) each = std::thread(start, argv[1]);
  for (std::thread& each : threads) each.join();

  CUcontext context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, CUdevice{0});
  call("cuCtxSetCurrent", context);
  for (int round = 0; round < 5; ++round) {
    CUdeviceptr block = 0;
    call("cuMemAlloc", &block, std::size_t{4} << 20);
    call("cuMemFree", block);
  }
}
