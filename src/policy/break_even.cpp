#include "policy/break_even.hpp"

#include <algorithm>
#include <cmath>

namespace headrace::policy {

double pinning_seconds(const machine::profile& costs, std::uint64_t bytes, pinned_by who) {
  if (who == pinned_by::headrace && pins_fast(costs, bytes)) {
    return costs.fast_pin.seconds_for(bytes) + costs.fast_unpin.seconds_for(bytes);
  }
  return costs.driver_pin.seconds_for(bytes) + costs.driver_unpin.seconds_for(bytes);
}

std::optional<std::uint64_t> pinning_break_even(const machine::profile& costs,
                                                machine::direction way, std::uint64_t bytes,
                                                pinned_by who) {
  const machine::copy_costs& copies =
      way == machine::direction::upload ? costs.upload : costs.download;
  const double pageable = copies.pageable.seconds_for(bytes);
  const double saved = pageable - copies.pinned.seconds_for(bytes);
  if (saved <= 0.05 * pageable) return std::nullopt;
  const double transfers = std::ceil(pinning_seconds(costs, bytes, who) / saved);
  return static_cast<std::uint64_t>(std::clamp(transfers, 1.0, 1e18));
}

}  // namespace headrace::policy
