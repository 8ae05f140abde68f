#pragma once

// When `run` steps in. `report` predicts savings from the same rules.

#include <cstdint>

#include "machine/profile.hpp"

namespace headrace::policy {

/// Below this, waking threads costs more than they save.
inline constexpr std::uint64_t smallest_staged_copy = 2 << 20;

/// Whether a freed block is worth keeping: zeroing it must cost less than the driver would. A size
/// is kept from its second free on, and a small block only if it has no live neighbour.
bool caches_device_block(const machine::profile& costs, std::uint64_t bytes);

/// Whether a pinned allocation is worth making from huge pages of our own.
bool pins_fast(const machine::profile& costs, std::uint64_t bytes);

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

/// The engine is set up by the copy that brings the sum of such gains, its own included, to this.
double staging_setup_threshold(const machine::profile& costs);

}  // namespace headrace::policy
