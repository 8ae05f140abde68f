#pragma once

// When the driver's teardown may go on after a program has ended.

#include <cstdint>
#include <optional>

#include "policy/reasons.hpp"

namespace headrace::policy {

/// How a process leaves one GPU.
struct parting {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t held_bytes = 0;  ///< by this process, beyond its context
  bool exclusive = false;        ///< any compute mode but the default
  bool integrated = false;
};

/// Why the next process could notice; nothing if it could not. Programs that size themselves by the
/// free memory leave a tenth of it at least, and what lingers stays well within that.
constexpr std::optional<reason> quick_exit_obstacle(const parting& gpu) {
  if (gpu.integrated) return reason::unsupported;
  if (gpu.exclusive) return reason::exclusive;
  if (gpu.held_bytes > gpu.total_bytes / 32 || gpu.free_bytes < gpu.total_bytes / 2) {
    return reason::much_memory;
  }
  return std::nullopt;
}

/// Pinned memory lingers too.
constexpr bool may_linger_on_host(std::uint64_t bytes, std::uint64_t available_bytes) {
  return bytes <= available_bytes / 4;
}

}  // namespace headrace::policy
