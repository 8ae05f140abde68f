#include "analysis/advice/devices.hpp"

#include <algorithm>
#include <string_view>

namespace headrace::analysis {
namespace {

bool named_like(const trace::device_description& device,
                std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return device.name.find(part) != std::string::npos; });
}

}  // namespace

bool is_integrated(const trace::device_description& device) {
  return device.integrated.value_or(named_like(
      device, {"Tegra", "Jetson", "Xavier", "Orin", "Thor", "GK20A", "GM20B", "GP10B", "GV11B"}));
}

bool lacks_concurrent_managed_access(const trace::device_description& device) {
  return !device.concurrent_managed_access.value_or(!is_integrated(device) ||
                                                    named_like(device, {"Thor"}));
}

bool can_have_cuda_12(const trace::device_description& device) {
  return !is_integrated(device) || device.compute_capability >= 87 ||
         named_like(device, {"Orin", "Thor"});
}

}  // namespace headrace::analysis
