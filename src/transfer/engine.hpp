#pragma once

// Decides whether a copy is staged. See Note [Staged copies].

#include <functional>
#include <optional>

#include "machine/profile.hpp"
#include "policy/reasons.hpp"
#include "transfer/copy_job.hpp"

namespace headrace::transfer {

struct engine_options {
  const machine::profile* costs = &machine::typical_profile();
  int most_threads = 0;       ///< 0 leaves it to the usable cores
  bool asynchronous = false;  ///< the call promises not to wait where the driver would not
  bool self_check = true;     ///< step aside on a busy host, and where the driver proves faster
  bool always = false;        ///< stage on `most_threads` whatever the gain, for measuring
  /// Makes the same copy through the driver, so that the engine can time that.
  std::function<CUresult()> by_driver;
};

struct copy_outcome {
  /// Nothing if the copy is still to be made, by the driver, which also reports any error.
  std::optional<CUresult> result;
  /// Why it was not staged.
  std::optional<policy::reason> passed;

  [[nodiscard]] bool staged() const { return result && !passed; }
};

/// Copies below this size are never staged, so callers can skip the engine at no cost.
inline constexpr std::size_t smallest_staged_copy = policy::smallest_staged_copy;

/// Whether a copy is of the kind that the engine is for.
bool is_large_pageable_copy(const copy_job& work);

/// Offers the engine a copy between pageable memory and the current context's device, in order with
/// `stream`. A staged copy returns once the bytes have arrived.
copy_outcome offer_copy(const copy_job& work, CUstream stream,
                        const engine_options& options) noexcept;

/// Sets the engine up for the current context now, so that no copy has to pay for that.
bool prepare_engine() noexcept;

}  // namespace headrace::transfer
