#pragma once

#include <array>
#include <vector>

#include "driver/pointer.hpp"

namespace headrace::library {

/// How a kernel gets at one end of a copy.
enum class reach {
  pageable,    ///< through staging memory
  direct,      ///< in place
  unsuitable,  ///< managed, another device's, or past the end of its allocation
};

/// Classifies the pointers of one batch. Asking the driver takes longer than copying a kilobyte, so
/// answers are remembered for their neighbours. Use it in relaxed capture mode.
class reach_finder {
 public:
  /// `context` is current, and `stream` is not being captured.
  reach_finder(CUcontext context, CUstream stream, std::size_t copies);

  reach of(const void* pointer, std::size_t bytes);

 private:
  bool is_pageable(CUdeviceptr address);
  [[nodiscard]] bool is_direct(const driver::pointer_info& info) const;

  CUcontext context_;
  CUdevice device_;
  bool pinned_is_direct_;
  std::array<driver::pointer_info, 4> direct_{};
  std::size_t next_direct_ = 0;
  std::vector<CUdeviceptr> host_windows_;  ///< a direct-mapped cache; empty if it may not be used
};

}  // namespace headrace::library
