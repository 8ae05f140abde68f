#pragma once

// Small CUDA programs for the recorder to watch. They share one executable, which runs the one
// that is named, and use the driver API so that they run on the fake driver as on a GPU.

#include <cuda.h>
#include <sys/mman.h>

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/kernels.hpp"

namespace programs {

using namespace std::chrono_literals;
namespace testing = headrace::testing;
using testing::must;

inline constexpr std::size_t mib = 1 << 20;

std::map<std::string, void (*)()>& by_name();

#define HEADRACE_PROGRAM(name)                                         \
  void name();                                                         \
  const bool name##_is_listed = by_name().emplace(#name, name).second; \
  void name()

/// Starts the driver, and makes the first GPU's primary context current.
void start_cuda();

testing::kernels load_kernels();
CUstream make_stream();
CUdeviceptr device_block(std::size_t bytes);

inline void* untouched_memory(std::size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/// Keeps the processor busy.
void host_work(std::chrono::milliseconds time);

}  // namespace programs
