#include "probe/probe.hpp"

#include <fmt/format.h>

#include <bit>
#include <headrace/error.hpp>

#include "driver/device.hpp"
#include "driver/scopes.hpp"
#include "os/cgroup.hpp"
#include "os/cpus.hpp"
#include "probe/steps.hpp"
#include "text/format.hpp"

namespace headrace::probe {
namespace {

constexpr std::size_t largest_managed_bytes = 64 * mib;

CUdevice open_device(int ordinal) {
  driver::initialize();
  int count = 0;
  driver::check(driver::cu().cuDeviceGetCount(&count), "counting GPUs");
  if (ordinal >= count) {
    throw cuda_error(
        CUDA_ERROR_INVALID_DEVICE,
        fmt::format("there is no GPU {}: CUDA sees {}", ordinal, text::format_count(count, "GPU")));
  }
  CUdevice device = 0;
  driver::check(driver::cu().cuDeviceGet(&device, ordinal), "finding the GPU");
  return device;
}

// Others may be using the machine: a probe takes at most half of what is free on either side.
std::size_t affordable_size(std::size_t wanted) {
  std::size_t free_on_device = 0;
  std::size_t total = 0;
  driver::check(driver::cu().cuMemGetInfo(&free_on_device, &total), "reading free GPU memory");
  const std::size_t room =
      std::min<std::size_t>(free_on_device / 8, os::read_host_memory().available / 16);
  if (room < least_probe_bytes) {
    throw error(fmt::format("too little memory is free to measure anything ({} on the GPU)",
                            text::format_bytes(free_on_device)));
  }
  return std::min(wanted, std::bit_floor(room));
}

}  // namespace

measurements measure(const options& wanted) {
  const sampler clock;
  const auto begin = [&](const char* step, double share_done) {
    if (wanted.on_step) wanted.on_step(step, share_done);
  };
  machine::profile costs{.measured = true, .cores = os::usable_cores()};
  begin("start-up", 0);
  measure_start_up(clock, wanted, costs);

  const driver::device_info gpu = driver::describe(open_device(wanted.device));
  costs.gpu_name = gpu.name;
  costs.driver_version = driver::cu().version;
  CUcontext context = nullptr;
  driver::check(driver::cu().cuDevicePrimaryCtxRetain(&context, gpu.handle), "creating a context");
  if (costs.init_seconds == 0) throw error("the driver did not start in a child process");
  const driver::context_scope current(context);

  const std::size_t largest = affordable_size(wanted.largest_bytes);
  begin("allocation", 0.3);
  measure_device_memory(clock, 4 * largest, costs);
  begin("pinning", 0.35);
  measure_pinning(clock, largest, costs);
  begin("copies", 0.5);
  measure_copies(clock, largest, costs);

  measurements result{std::move(costs),
                      {gpu.compute_capability, gpu.integrated, gpu.concurrent_managed_access}};
  if (wanted.managed && gpu.managed_memory) {
    begin("managed memory", 0.9);
    result.managed = measure_managed(clock, std::min(largest, largest_managed_bytes), gpu.handle,
                                     gpu.concurrent_managed_access);
  }
  return result;
}

}  // namespace headrace::probe
