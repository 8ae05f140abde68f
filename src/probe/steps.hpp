#pragma once

// The parts of a probe. All but the first need a current context.

#include "driver/api.hpp"
#include "probe/probe.hpp"
#include "probe/sampler.hpp"

namespace headrace::probe {

/// Leaves the profile as it is if the driver does not start.
void measure_start_up(const sampler& clock, const options& wanted, machine::profile& costs);

void measure_device_memory(const sampler& clock, std::size_t largest, machine::profile& costs);
void measure_pinning(const sampler& clock, std::size_t largest, machine::profile& costs);
void measure_copies(const sampler& clock, std::size_t largest, machine::profile& costs);
managed_costs measure_managed(const sampler& clock, std::size_t bytes, CUdevice device,
                              bool can_prefetch);

inline void wait_for_device() {
  driver::check(driver::cu().cuCtxSynchronize(), "waiting for the GPU");
}

/// Owns device or managed memory.
class device_block {
 public:
  enum class kind { plain, managed };

  explicit device_block(std::size_t bytes, kind which = kind::plain) {
    driver::check(which == kind::managed
                      ? driver::cu().cuMemAllocManaged(&address_, bytes, CU_MEM_ATTACH_GLOBAL)
                      : driver::cu().cuMemAlloc(&address_, bytes),
                  "allocating GPU memory");
  }
  ~device_block() { driver::cu().cuMemFree(address_); }
  device_block(const device_block&) = delete;
  device_block& operator=(const device_block&) = delete;

  [[nodiscard]] CUdeviceptr address() const { return address_; }

 private:
  CUdeviceptr address_ = 0;
};

}  // namespace headrace::probe
