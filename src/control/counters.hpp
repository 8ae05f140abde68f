#pragma once

// What the preloaded library did, summed over every process of the program. The counters live in
// memory that the `headrace` command shares with them, so they outlast a crash.

#include <array>
#include <atomic>
#include <cstdint>

#include "policy/reasons.hpp"

namespace headrace::control {

using counter = std::atomic<std::uint64_t>;

enum class technique { cache, fast_pinning, staging };

struct technique_text {
  const char* key;  ///< in JSON
  const char* name;
  const char* call;
  const char* calls;
};

inline constexpr std::array technique_texts{
    technique_text{"cache", "the block cache", "call", "calls"},
    technique_text{"fast_pinning", "fast pinning", "call", "calls"},
    technique_text{"staging", "staging", "pageable copy", "pageable copies"},
};

struct counters {
  counter processes;   ///< in which `cuInit` succeeded
  counter init_error;  ///< the last `CUresult` with which that failed
  counter device_allocations;
  counter device_reuses;
  counter pinned_allocations;
  counter pinned_reuses;
  counter fast_pins;
  counter fast_pin_bytes;
  counter staged_copies;
  counter staged_bytes;
  counter warm_starts;
  counter prefetches;
  counter prefetch_bytes;
  counter thread_cpu_nanoseconds;  ///< used by threads of ours
  /// Calls that went to the driver, by technique and reason.
  std::array<std::array<counter, policy::reason_texts.size()>, technique_texts.size()> passed;
  std::atomic<bool> used_profile;  ///< thresholds came from `probe`, and are not the typical ones

  /// Time inside driver calls, summed over threads; zero unless phases are timed. A copy's or a
  /// free's includes its wait for earlier work.
  counter startup_nanoseconds;
  counter allocation_nanoseconds;
  counter copy_nanoseconds;
  std::atomic<bool> time_phases;
};

/// The program's side. Without a command to report to, these are private and nobody reads them.
counters& totals();

}  // namespace headrace::control
