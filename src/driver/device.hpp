#pragma once

#include <string>

#include "driver/abi.hpp"

namespace headrace::driver {

/// What a device can do, as far as memory handling cares.
struct device_info {
  CUdevice handle = 0;
  std::string name;
  std::string pci_bus_id;
  std::size_t total_bytes = 0;
  int compute_capability = 0;  ///< 90 for 9.0
  bool integrated = false;     ///< shares the CPU's memory
  bool unified_addressing = false;
  bool host_registration = false;
  bool same_pointer_when_registered = false;  ///< kernels can use the host's pointer
  bool pageable_through_host_tables = false;  ///< reads pageable memory directly, as on Grace
  bool virtual_memory = false;
  bool memory_pools = false;
  bool managed_memory = false;
  bool concurrent_managed_access = false;
};

/// Needs an initialised driver. Throws `cuda_error`.
device_info describe(CUdevice device);

/// Whether the current context's device has `attribute`.
bool current_device_has(CUdevice_attribute attribute);

}  // namespace headrace::driver
