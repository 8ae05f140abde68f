#pragma once

#include <cstdint>
#include <optional>

#include "policy/thresholds.hpp"

namespace headrace::policy {

/// Who pins the buffer: the driver, or Headrace's fast path where that is quicker.
enum class pinned_by { driver, headrace };

/// The seconds to pin a buffer and free it again.
double pinning_seconds(const machine::profile& costs, std::uint64_t bytes, pinned_by who);

/// From how many whole-buffer transfers a pinned buffer beats a pageable one, its pinning and
/// freeing counted. Nothing if its copies are not at least 5% faster, as it then never reliably
/// does.
std::optional<std::uint64_t> pinning_break_even(const machine::profile& costs,
                                                machine::direction way, std::uint64_t bytes,
                                                pinned_by who = pinned_by::driver);

}  // namespace headrace::policy
