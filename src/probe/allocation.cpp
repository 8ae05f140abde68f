#include "probe/steps.hpp"
#include "transfer/pinning.hpp"

namespace headrace::probe {

void measure_device_memory(const sampler& clock, std::size_t largest, machine::profile& costs) {
  // Programs nearly always hold some small block, whose page then serves the other small ones.
  const device_block neighbour(4 * kib);
  const auto sizes =
      sizes_up_to(largest, {4 * kib, mib, 2 * mib, 4 * mib, 16 * mib, 64 * mib, 256 * mib});
  costs.device_alloc = clock.curves(1, sizes, [](std::size_t bytes) {
    return sampler::sample{seconds_of([&] { const device_block block(bytes); })};
  })[0];

  const device_block block(largest);
  costs.device_zeroing = clock.curves(1, sizes, [&](std::size_t bytes) {
    return sampler::sample{seconds_of([&] {
      driver::check(driver::cu().cuMemsetD8(block.address(), 0, bytes), "zeroing GPU memory");
      wait_for_device();
    })};
  })[0];
}

void measure_pinning(const sampler& clock, std::size_t largest, machine::profile& costs) {
  const auto sizes = sizes_up_to(largest, {4 * kib, 2 * mib, 4 * mib, 16 * mib, 64 * mib});
  const auto by_driver = clock.curves(3, sizes, [](std::size_t bytes) {
    void* block = nullptr;
    return sampler::sample{
        seconds_of(
            [&] { driver::check(driver::cu().cuMemHostAlloc(&block, bytes, 0), "pinning"); }),
        seconds_of([&] { transfer::zero_host_memory(block, bytes); }),
        seconds_of([&] { driver::check(driver::cu().cuMemFreeHost(block), "unpinning"); })};
  });
  costs.driver_pin = by_driver[0];
  costs.host_zeroing = by_driver[1];
  costs.driver_unpin = by_driver[2];

  const auto fast = clock.curves(2, sizes, [](std::size_t bytes) -> sampler::sample {
    transfer::pinned_block block;
    const double pin = seconds_of(
        [&] { block = transfer::pinned_block::try_fast(bytes, 0, transfer::on_fork::share); });
    if (!block) return {};
    return {pin, seconds_of([&] { driver::check(block.release(), "unpinning"); })};
  });
  costs.fast_pin = fast[0];
  costs.fast_unpin = fast[1];
}

}  // namespace headrace::probe
