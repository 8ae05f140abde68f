#include "analysis/advice/run_savings.hpp"

#include <algorithm>

#include "analysis/advice/devices.hpp"
#include "os/units.hpp"
#include "policy/thresholds.hpp"

namespace headrace::analysis {

using trace::event_kind;

run_savings::run_savings(const trace::recording& recorded, const machine::profile& costs)
    : recorded_(recorded),
      costs_(costs),
      applies_(recorded.driver_version != 0
                   ? recorded.driver_version >= 12000
                   : std::ranges::all_of(recorded.devices, can_have_cuda_12)),
      cores_(recorded.process && recorded.process->cores > 0 ? recorded.process->cores
                                                             : costs.cores) {}

// A call that was slower than an assumed machine's would have a slower replacement as well.
double run_savings::saving(double measured, double expected, double replacement) const {
  if (!costs_.measured && expected > 0) replacement *= std::max(measured / expected, 1.0);
  return std::max(measured - replacement, 0.0);
}

double run_savings::saved_on_repeat(const step& allocation, bool first_of_its_size) const {
  const double cached = first_of_its_size ? 0 : saved_by_cache(allocation);
  if (cached > 0 || !allocation.pins()) return cached;
  step release = allocation;
  if (release.is(event_kind::allocate)) release.what.kind = event_kind::release;
  release.own = allocation.reuse.release_seconds;
  return saved_by_fast_pinning(allocation) + saved_by_fast_pinning(release);
}

double run_savings::saved_by_cache(const step& allocation) const {
  if (!applies_ || !allocation.reuse.same_size || !allocation.is(event_kind::allocate) ||
      allocation.what.memory == trace::memory_kind::managed ||
      allocation.what.has(trace::flag::special) ||
      (recorded_.process && recorded_.process->shared_memory)) {
    return 0;
  }
  const double pair = allocation.own + allocation.reuse.release_seconds;
  // An unknown size is taken for a middling one.
  const std::uint64_t bytes = recorded_.shows.allocation_sizes ? allocation.what.bytes : 16 * mib;
  if (!allocation.pins() && !policy::caches_device_block(costs_, bytes)) return 0;
  const machine::curve& scrub = allocation.pins() ? costs_.host_zeroing : costs_.device_zeroing;
  // Beside the scrub, the cache makes a handful of cheap driver calls. They cost about as much as
  // a small block does, for which the driver needs no system call either.
  const double checks = costs_.device_alloc.seconds_for(4 * kib);
  return std::max(pair - scrub.seconds_for(bytes) - checks, 0.0);
}

double run_savings::saved_by_fast_pinning(const step& call) const {
  if (!applies_ || call.is(event_kind::host_register) || call.is(event_kind::host_unregister) ||
      call.what.has(trace::flag::special)) {
    return 0;
  }
  const machine::curve& plain = call.pins() ? costs_.driver_pin : costs_.driver_unpin;
  const machine::curve& fast = call.pins() ? costs_.fast_pin : costs_.fast_unpin;
  std::uint64_t bytes = call.what.bytes;
  if (!recorded_.shows.allocation_sizes && plain.seconds_for(gib) > 0) {
    // Pinning takes time in proportion to size, so the time tells the size.
    bytes = static_cast<std::uint64_t>(std::min(call.own / plain.seconds_for(gib), 1e6) * gib);
  }
  if (!policy::pins_fast(costs_, bytes)) return 0;
  return saving(call.own, plain.seconds_for(bytes), fast.seconds_for(bytes));
}

double run_savings::saved_by_staging(const step& transfer, engine_state& engine) const {
  const std::uint64_t bytes = transfer.what.bytes;
  const bool up = transfer.what.direction == trace::copy_direction::upload;
  const machine::direction way = up ? machine::direction::upload : machine::direction::download;
  const double gain = applies_ ? policy::staging_gain(costs_, way, bytes, cores_) : 0;
  if (gain <= 0) return 0;

  const bool untouched = transfer.what.has(trace::flag::untouched);
  double setup = 0;
  if (!engine.set_up) {
    engine.forgone_seconds +=
        untouched ? policy::untouched_staging_gain(costs_, bytes, cores_) : gain;
    if (engine.forgone_seconds < policy::staging_setup_threshold(costs_)) return 0;
    engine.set_up = true;
    setup = costs_.engine_setup_seconds;
  }
  double plain = (up ? costs_.upload : costs_.download).pageable.seconds_for(bytes);
  double staged = plain - gain;
  if (untouched) {
    plain = std::max(plain, costs_.pageable_untouched_download.seconds_for(bytes));
    staged = std::max(staged, policy::untouched_staged_seconds(costs_, bytes, cores_));
  }
  return saving(transfer.transfer_seconds(), plain, staged) - setup;
}

}  // namespace headrace::analysis
