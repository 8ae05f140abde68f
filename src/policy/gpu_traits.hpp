#pragma once

namespace headrace::policy {

/// What decides whether a technique suits a GPU. The defaults are those of a PCIe card.
struct gpu_traits {
  bool integrated = false;                    ///< shares the CPU's memory
  bool pageable_through_host_tables = false;  ///< reads pageable memory directly, as on Grace
  bool unified_addressing = true;
  bool host_registration = true;
  bool same_pointer_when_registered = true;

  /// From the driver's description of a device.
  static constexpr gpu_traits of(const auto& device) {
    return {device.integrated, device.pageable_through_host_tables, device.unified_addressing,
            device.host_registration, device.same_pointer_when_registered};
  }
};

/// A GPU that reaches pageable memory by itself gains nothing from a second copy of it.
constexpr bool can_stage_copies(const gpu_traits& gpu) {
  return gpu.unified_addressing && gpu.host_registration && !gpu.integrated &&
         !gpu.pageable_through_host_tables;
}

/// Registered memory must behave as the driver's own does. Where the GPU shares the CPU's memory,
/// the two kinds are cached differently. Where it uses the CPU's page tables, registering does not
/// lock the pages.
constexpr bool can_pin_fast(const gpu_traits& gpu) {
  return gpu.host_registration && gpu.same_pointer_when_registered && !gpu.integrated &&
         !gpu.pageable_through_host_tables;
}

}  // namespace headrace::policy
