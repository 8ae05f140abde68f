#pragma once

// Note [Fast pinning]
//
// The driver pins by faulting in and zeroing 4 KiB pages on one thread. Huge pages, touched by all
// cores and then registered, give memory that copies and kernels use alike, in a tenth of the time.
// The mapping is shared, like the driver's: a forked child would get a copy of a private one, which
// changes results and makes `fork` take a second for each GiB.

#include <cstddef>
#include <optional>

#include "driver/abi.hpp"
#include "os/mapping.hpp"
#include "os/numa.hpp"

namespace headrace::transfer {

using os::on_fork;

/// Owns zeroed pinned memory, from either path.
class pinned_block {
 public:
  pinned_block() = default;
  pinned_block(pinned_block&& other) noexcept { swap(other); }
  pinned_block& operator=(pinned_block&& other) noexcept {
    swap(other);
    return *this;
  }
  ~pinned_block();

  /// Pins in the current context by the fast path alone; empty where that is unsupported, unsafe or
  /// fails. `flags` are those of `cuMemHostAlloc`.
  static pinned_block try_fast(std::size_t bytes, unsigned flags, on_fork fork) noexcept;

  /// Pins the first `bytes` of a mapping in the current context; empty if the driver refuses.
  static pinned_block try_register(os::huge_mapping mapping, std::size_t bytes, unsigned flags);

  /// By the fast path where that pays, and else from the driver. Throws `cuda_error`.
  static pinned_block allocate(std::size_t bytes, unsigned flags = CU_MEMHOSTALLOC_PORTABLE,
                               on_fork fork = on_fork::share);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_fast() const { return static_cast<bool>(mapping_); }
  explicit operator bool() const { return data_ != nullptr; }

  /// False once its context has been reset or destroyed.
  [[nodiscard]] bool is_pinned() const;

  /// Frees it, waiting for the device as `cuMemFreeHost` does. On failure it is still owned.
  CUresult release() noexcept;

 private:
  void swap(pinned_block& other) noexcept;
  void adopt(void* data, std::size_t bytes);

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  unsigned long long buffer_id_ = 0;
  os::huge_mapping mapping_;  // empty if the memory is the driver's
};

/// Whether memory of the program's that it is about to register was never touched, and is enough.
bool gains_from_touching(void* start, std::size_t bytes, unsigned flags);

/// Takes its page faults on several threads, which the driver would take on one. Changes no byte
/// and no mapping.
void touch_before_registering(void* start, std::size_t bytes);

/// The NUMA node of the current context's GPU, on a machine that has several.
std::optional<os::numa_node> current_gpu_node();

/// `memset` to zero, on several threads if the range is large.
void zero_host_memory(void* start, std::size_t bytes);

}  // namespace headrace::transfer
