#pragma once

// Kernels that run on both drivers. Header only, and free of gtest, so that plain programs can use
// it too.

#include <cuda.h>

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "support/kernels.ptx.hpp"

namespace headrace::testing {

/// Throws unless the driver call succeeded.
inline void must(CUresult result, const char* what = "a driver call") {
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error(std::string(what) + " failed with error " + std::to_string(result));
  }
}

/// Enough threads to leave no room on the first GPU for another kernel.
template <class Table>
std::uint64_t threads_to_fill_gpu(const Table& cu) {
  constexpr std::uint64_t most_on_any_multiprocessor = 2048;
  int multiprocessors = 0;
  must(cu.cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  return multiprocessors * most_on_any_multiprocessor;
}

/// Loads the test kernels into the current context, until that ends. Launches throw on an error.
class kernels {
 public:
  /// The driver functions that it needs. A program linked to the driver passes
  /// `{cuModuleLoadData, cuModuleGetFunction, cuLaunchKernel}`.
  struct driver_functions {
    CUresult (*load)(CUmodule*, const void*);
    CUresult (*get_function)(CUfunction*, CUmodule, const char*);
    CUresult (*launch)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                       unsigned, CUstream, void**, void**);
  };

  explicit kernels(driver_functions driver) : driver_(driver) {
    must(driver_.load(&module_, kernels_ptx), "loading the test kernels");
    // Loading a kernel waits for running ones, so it must not be left until a gate is closed.
    for (const char* name :
         {"spin", "wait_for_flag", "fill", "add_value", "matrix_sum", "struct_sum", "crash"}) {
      function(name);
    }
  }

  /// From a table whose members are named after the functions, such as `driver::cu()`.
  template <class Table>
  static kernels from(const Table& cu) {
    return kernels({cu.cuModuleLoadData, cu.cuModuleGetFunction, cu.cuLaunchKernel});
  }

  /// Keeps the stream busy for this long, or longer if the GPU cannot run the threads all at once.
  void spin(CUstream stream, std::chrono::nanoseconds time, std::uint64_t threads = 1) const {
    launch("spin", threads, stream, static_cast<std::uint64_t>(time.count()));
  }

  /// Runs until the first of two pinned 32-bit words is set, or for `limit`; then sets the second.
  void wait_for_flag(CUstream stream, CUdeviceptr words, std::chrono::nanoseconds limit) const {
    launch("wait_for_flag", 1, stream, words, static_cast<std::uint64_t>(limit.count()));
  }

  /// Sets `count` 32-bit words.
  void fill(CUstream stream, CUdeviceptr words, std::uint32_t value, std::uint64_t count) const {
    launch("fill", count, stream, words, value, count);
  }

  /// Adds to `count` 32-bit words.
  void add(CUstream stream, CUdeviceptr words, std::uint32_t value, std::uint64_t count) const {
    launch("add_value", count, stream, words, value, count);
  }

  /// sum[i] = a[i] + b[i], over floats.
  void matrix_sum(CUstream stream, CUdeviceptr a, CUdeviceptr b, CUdeviceptr sum,
                  std::uint64_t count) const {
    launch("matrix_sum", count, stream, a, b, sum, count);
  }

  /// The same, with the arguments inside one struct.
  void struct_sum(CUstream stream, CUdeviceptr a, CUdeviceptr b, CUdeviceptr sum,
                  std::uint64_t count) const {
    struct {
      CUdeviceptr a, b, sum;
      std::uint64_t count;
    } all{a, b, sum, count};
    launch("struct_sum", count, stream, all);
  }

  /// Leaves the context with a sticky error.
  void trap(CUstream stream) const { launch("crash", 1, stream); }

  CUfunction function(const char* name) const {
    CUfunction found = nullptr;
    must(driver_.get_function(&found, module_, name), name);
    return found;
  }

 private:
  template <class... Arguments>
  void launch(const char* name, std::uint64_t threads, CUstream stream,
              Arguments... arguments) const {
    void* pointers[] = {&arguments..., nullptr};
    const unsigned block = threads > 1 ? 256 : 1;
    const auto grid = static_cast<unsigned>(threads > 1 ? (threads + block - 1) / block : 1);
    must(driver_.launch(function(name), grid, 1, 1, block, 1, 1, 0, stream, pointers, nullptr),
         name);
  }

  driver_functions driver_;
  CUmodule module_ = nullptr;
};

}  // namespace headrace::testing
