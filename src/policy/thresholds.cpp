#include "policy/thresholds.hpp"

#include <algorithm>

#include "os/units.hpp"

namespace headrace::policy {

bool caches_device_block(const machine::profile& costs, std::uint64_t bytes) {
  // A small block is kept only as the last of its page, and then stands for the page.
  const double driver = costs.device_alloc.seconds_for(std::max(bytes, machine::driver_page_bytes));
  return costs.device_zeroing.seconds_for(bytes) < 0.9 * driver;
}

bool pins_fast(const machine::profile& costs, std::uint64_t bytes) {
  return bytes >= 4 * mib && !costs.fast_pin.points.empty() &&
         costs.fast_pin.seconds_for(bytes) < 0.9 * costs.driver_pin.seconds_for(bytes);
}

int staging_threads(std::uint64_t bytes, int cores) {
  const std::uint64_t most = bytes < 64 * mib ? 12 : 16;
  return static_cast<int>(std::min({bytes / (512 * kib), most, static_cast<std::uint64_t>(cores)}));
}

double staged_seconds(const machine::profile& costs, machine::direction way, std::uint64_t bytes,
                      int threads) {
  const machine::copy_costs& copies =
      way == machine::direction::upload ? costs.upload : costs.download;
  const double pageable = copies.pageable.seconds_for(bytes);
  // Speed is taken to grow in a straight line between measured thread counts, starting from the
  // driver's own, which stages on one thread.
  int fewer = 1;
  double fewer_speed = 1 / pageable;
  for (const auto& [count, time] : copies.staged) {
    const double speed = 1 / time.seconds_for(bytes);
    if (count >= threads && count > fewer) {
      return 1 / (fewer_speed + (speed - fewer_speed) * (threads - fewer) / (count - fewer));
    }
    fewer = count;
    fewer_speed = speed;
  }
  return 1 / fewer_speed;
}

double staging_gain(const machine::profile& costs, machine::direction way, std::uint64_t bytes,
                    int cores) {
  const int threads = staging_threads(bytes, cores);
  // Data that is in the CPU cache, which the curves leave out, needs more threads or more bytes.
  if (threads < 2 || bytes < (threads < 4 ? 2 : 1) * smallest_staged_copy) return 0;
  const machine::copy_costs& copies =
      way == machine::direction::upload ? costs.upload : costs.download;
  const double pageable = copies.pageable.seconds_for(bytes);
  const double staged = staged_seconds(costs, way, bytes, threads);
  return staged < 0.85 * pageable ? pageable - staged : 0;
}

double untouched_staged_seconds(const machine::profile& costs, std::uint64_t bytes, int cores) {
  // The profile has the page faults as all of its cores share them.
  const double fewer_threads =
      static_cast<double>(staging_threads(bytes, costs.cores)) / staging_threads(bytes, cores);
  return costs.staged_untouched_download.seconds_for(bytes) * fewer_threads;
}

double untouched_staging_gain(const machine::profile& costs, std::uint64_t bytes, int cores) {
  const double touched = staging_gain(costs, machine::direction::download, bytes, cores);
  if (touched == 0) return 0;
  const double staged = untouched_staged_seconds(costs, bytes, cores);
  return std::max(touched, costs.pageable_untouched_download.seconds_for(bytes) - staged);
}

double staging_setup_threshold(const machine::profile& costs) {
  return 2 * costs.engine_setup_seconds;
}

}  // namespace headrace::policy
