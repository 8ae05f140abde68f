#pragma once

#include <functional>
#include <optional>
#include <string>

#include "machine/memory_advice.hpp"
#include "machine/profile.hpp"
#include "os/units.hpp"

namespace headrace::probe {

/// The least that `options::largest_bytes` may be.
inline constexpr std::size_t least_probe_bytes = 4 * mib;

struct options {
  int device = 0;
  std::size_t largest_bytes = 256 * mib;  ///< lowered where memory is short
  bool managed = false;
  std::string keeper;  ///< the path of the executable that a quick exit starts
  std::function<void(const char* step, double share_done)> on_step;
};

/// Seconds for a kernel to touch every page of a managed buffer that the host has just written.
struct managed_costs {
  std::size_t bytes = 0;
  double unprepared_seconds = 0;
  std::optional<double> prefetched_seconds;  ///< the prefetch included; nothing without prefetch
  double resident_seconds = 0;               ///< when the host has not touched it since
  double launch_seconds = 0;                 ///< an empty launch and wait, with no managed memory
  double launch_beside_idle_seconds = 0;     ///< the same while a managed buffer lies unused
};

struct measurements {
  machine::profile costs;
  machine::device_traits traits;
  std::optional<managed_costs> managed;
};

/// Call it before this process starts the driver or any thread: start-up is timed in forked
/// children. Throws `cuda_error`.
measurements measure(const options& wanted);

}  // namespace headrace::probe
