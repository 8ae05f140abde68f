#include "analysis/advice/devices.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string_view>

#include "os/units.hpp"

namespace headrace::analysis {
namespace {

// "GB10" is no part of "GB100", but "A100" is of "A100-SXM4-80GB".
bool named_like(const trace::device_description& device,
                std::initializer_list<std::string_view> models) {
  return std::ranges::any_of(models, [&](std::string_view model) {
    const std::size_t at = device.name.find(model);
    return at != std::string::npos &&
           std::isdigit(static_cast<unsigned char>(device.name[at + model.size()])) == 0;
  });
}

bool uses_host_page_tables(const trace::device_description& device) {
  return named_like(device, {"GH200", "GB200", "GB300", "GB10", "Thor"});
}

std::uint64_t memory_gib(const trace::device_description& device) {
  // The size in a GH200's name is that of its CPU's memory.
  if (named_like(device, {"GH200"})) return 96;
  const std::string_view name = device.name;
  if (const std::size_t unit = name.rfind("GB"); unit != std::string_view::npos && unit > 0) {
    const std::size_t start = name.find_last_not_of("0123456789", unit - 1) + 1;
    std::uint16_t stated = 0;
    std::from_chars(name.data() + start, name.data() + unit, stated);
    if (stated > 0) return stated;
  }
  if (named_like(device, {"H200", "B200", "B300"})) return 140;
  if (named_like(device, {"H100", "H800", "GB10"})) return 80;
  return named_like(device, {"A100", "A40", "L40"}) ? 40 : 16;
}

}  // namespace

bool is_integrated(const trace::device_description& device) {
  return device.integrated.value_or(named_like(
      device,
      {"Tegra", "Jetson", "Xavier", "Orin", "Thor", "GB10", "GK20A", "GM20B", "GP10B", "GV11B"}));
}

bool lacks_concurrent_managed_access(const trace::device_description& device) {
  return !device.concurrent_managed_access.value_or(!is_integrated(device) ||
                                                    uses_host_page_tables(device));
}

bool can_have_cuda_12(const trace::device_description& device) {
  return !is_integrated(device) || device.compute_capability >= 87 ||
         named_like(device, {"Orin", "Thor", "GB10"});
}

recorded_machine machine_of(const trace::recording& recorded, const machine::profile& costs) {
  const auto& devices = recorded.devices;
  std::optional<std::uint64_t> least_gib;
  for (const trace::device_description& each : devices) {
    if (!each.name.empty()) least_gib = std::min(least_gib.value_or(UINT64_MAX), memory_gib(each));
  }
  const bool integrated = std::ranges::any_of(devices, is_integrated);
  const std::uint64_t gpu_bytes = least_gib.value_or(memory_gib({})) * gib;
  return {
      .runs_cuda_12 = recorded.driver_version != 0 ? recorded.driver_version >= 12000
                                                   : std::ranges::all_of(devices, can_have_cuda_12),
      .gpu = {.integrated = integrated,
              .pageable_through_host_tables = std::ranges::any_of(devices, uses_host_page_tables)},
      .cores =
          recorded.process && recorded.process->cores > 0 ? recorded.process->cores : costs.cores,
      .gpu_bytes = gpu_bytes,
      .host_bytes = integrated ? gpu_bytes : 128 * gib};
}

}  // namespace headrace::analysis
