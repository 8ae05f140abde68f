#include "driver/device.hpp"

#include <array>

#include "driver/api.hpp"

namespace headrace::driver {

device_info describe(CUdevice device) {
  // An attribute that the driver does not know reads as 0.
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    cu().cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  const auto has = [&](CUdevice_attribute which) { return attribute(which) != 0; };

  device_info info{.handle = device};
  std::array<char, 256> text{};
  check(cu().cuDeviceGetName(text.data(), text.size() - 1, device), "reading the GPU's name");
  info.name = text.data();
  if (cu().cuDeviceGetPCIBusId(text.data(), text.size() - 1, device) == CUDA_SUCCESS) {
    info.pci_bus_id = text.data();
  }
  check(cu().cuDeviceTotalMem(&info.total_bytes, device), "reading the GPU's memory size");
  info.compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info.integrated = has(CU_DEVICE_ATTRIBUTE_INTEGRATED);
  info.unified_addressing = has(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
  info.host_registration = has(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
  info.same_pointer_when_registered =
      has(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  info.pageable_through_host_tables =
      has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
  info.virtual_memory = has(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
  info.memory_pools = has(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
  info.managed_memory = has(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
  info.concurrent_managed_access = has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  return info;
}

bool current_device_has(CUdevice_attribute attribute) {
  CUdevice device = 0;
  int value = 0;
  if (cu().cuCtxGetDevice(&device) == CUDA_SUCCESS) {
    cu().cuDeviceGetAttribute(&value, attribute, device);
  }
  return value != 0;
}

}  // namespace headrace::driver
