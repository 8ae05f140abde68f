#pragma once

#include <cstddef>

#include "driver/abi.hpp"
#include "policy/thresholds.hpp"

namespace headrace::transfer {

using machine::direction;

/// A copy between host and device memory: `rows` rows of `width` bytes, a pitch apart on each side.
struct copy_job {
  direction way = direction::upload;
  std::byte* host = nullptr;  ///< only read by an upload
  CUdeviceptr device = 0;
  std::size_t width = 0;
  std::size_t rows = 1;
  std::size_t host_pitch = width;
  std::size_t device_pitch = width;

  static copy_job upload(CUdeviceptr to, const void* from, std::size_t bytes) {
    return {direction::upload, static_cast<std::byte*>(const_cast<void*>(from)), to, bytes};
  }
  static copy_job download(void* to, CUdeviceptr from, std::size_t bytes) {
    return {direction::download, static_cast<std::byte*>(to), from, bytes};
  }

  [[nodiscard]] std::size_t bytes() const { return width * rows; }
  [[nodiscard]] std::size_t host_extent() const { return (rows - 1) * host_pitch + width; }
  [[nodiscard]] std::size_t device_extent() const { return (rows - 1) * device_pitch + width; }
};

}  // namespace headrace::transfer
