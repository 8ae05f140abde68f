#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "machine/curve.hpp"

namespace headrace::machine {

enum class direction { upload, download };

/// Smaller blocks share one of the driver's pages, and are cheap while a neighbour holds it.
inline constexpr std::uint64_t driver_page_bytes = 2 << 20;

/// Copy times in one direction, with the host's data out of the CPU cache.
struct copy_costs {
  struct staged_curve {
    int threads = 0;
    curve time;
  };
  curve pinned;
  curve pageable;
  std::vector<staged_curve> staged;  ///< the copy engine, fewest threads first
};

/// What memory handling costs on one machine, in seconds.
struct profile {
  bool measured = false;  ///< false for `typical_profile()`
  std::string gpu_name;
  int driver_version = 0;  ///< 13000 for CUDA 13.0
  int cores = 0;

  double init_seconds = 0;                    ///< `cuInit`
  double context_seconds = 0;                 ///< creating a context
  double one_connection_context_seconds = 0;  ///< the same with `--connections 1`
  /// From a process's exit until its parent hears of it, which is the driver taking the context
  /// apart. Both are 0 in a profile that did not measure them.
  double exit_seconds = 0;
  double one_connection_exit_seconds = 0;
  double quick_exit_seconds = 0;  ///< what quick exit leaves of `exit_seconds`; 0 if not measured

  curve device_alloc;    ///< `cuMemAlloc` and `cuMemFree` together
  curve device_zeroing;  ///< zeroing a device block and waiting for that
  curve driver_pin;      ///< `cuMemHostAlloc`
  curve driver_unpin;    ///< `cuMemFreeHost`
  curve fast_pin;        ///< huge pages, parallel first touch and registration
  curve fast_unpin;
  curve host_zeroing;  ///< zeroing a pinned block

  double engine_setup_seconds = 0;  ///< the copy engine's threads, streams and pinned chunks
  copy_costs upload;
  copy_costs download;
  curve pageable_untouched_download;  ///< into memory that was never touched
  curve staged_untouched_download;
};

/// What is assumed where `probe` has not been run: a PCIe 5 server with 16 cores.
const profile& typical_profile();

}  // namespace headrace::machine
