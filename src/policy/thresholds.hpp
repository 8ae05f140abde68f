#pragma once

// When a technique gains something. `run` and the predictions of `report` both ask here.

#include <cstdint>

#include "machine/profile.hpp"

namespace headrace::policy {

/// Below this, waking threads costs more than they save.
inline constexpr std::uint64_t smallest_staged_copy = 2 << 20;

/// Whether a freed block is worth keeping: zeroing it must cost less than the driver would.
bool caches_device_block(const machine::profile& costs, std::uint64_t bytes);

/// Whether a pinned allocation is worth making from huge pages of our own.
bool pins_fast(const machine::profile& costs, std::uint64_t bytes);

/// Untouched memory of this size is touched on several threads before it is registered.
inline constexpr std::uint64_t smallest_touched_registration = 8 << 20;

/// The most that fast pinning holds at once.
constexpr std::uint64_t default_pin_budget(std::uint64_t host_bytes) { return host_bytes / 2; }

/// The staging memory is pinned in parts, each by the first copy that uses it.
inline constexpr std::uint64_t staging_part_bytes = 4 << 20;
inline constexpr std::uint64_t most_staging_parts = 8;
inline constexpr double staging_part_setup_seconds = 0.2e-3;

/// A staged copy blocks, so it may stand in for an asynchronous upload only if the driver's would.
/// Behind a busy stream, the driver takes one in and returns if it fits its own staging buffer.
/// That holds 2 MiB on the drivers that we measured; we allow for twice as much.
constexpr bool async_upload_may_block(std::uint64_t bytes, const auto& stream_is_idle) {
  return bytes >= (4U << 20U) || (bytes > (2U << 20U) && stream_is_idle());
}

/// How many threads, the caller's included, share a staged copy when `cores` may be used. With
/// fewer than 2 the copy passes through.
int staging_threads(std::uint64_t bytes, int cores);

/// The time of a staged copy on that many threads.
double staged_seconds(const machine::profile& costs, machine::direction way, std::uint64_t bytes,
                      int threads);

/// The seconds that staging would save on one pageable copy, set-up apart; 0 if it passes through.
double staging_gain(const machine::profile& costs, machine::direction way, std::uint64_t bytes,
                    int cores);

/// The time of a staged download into memory that was never touched, whose page faults the threads
/// share. Only for one that has a `staging_gain`.
double untouched_staged_seconds(const machine::profile& costs, std::uint64_t bytes, int cores);

/// `staging_gain` for such a download.
double untouched_staging_gain(const machine::profile& costs, std::uint64_t bytes, int cores);

/// A copy that gains this much waits for staging memory that is not ready yet.
double staging_setup_threshold(const machine::profile& costs);

}  // namespace headrace::policy
