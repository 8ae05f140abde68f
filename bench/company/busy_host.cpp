// Scenarios in which the host has no core to spare.

#include <sched.h>

#include <thread>

#include "gpu.hpp"
#include "scenarios.hpp"
#include "timing.hpp"

namespace company {
namespace {

constexpr std::size_t largest_copy = 32 * mib;

int allowed_cores() {
  cpu_set_t allowed;
  require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot read the affinity");
  return CPU_COUNT(&allowed);
}

void measure_copies_and_pins(const std::string& prefix, word* host, word* device) {
  for (const std::size_t bytes : {4 * mib, largest_copy}) {
    const std::string label = prefix + std::to_string(bytes / mib) + " MiB ";
    measure(label + "up", [&] { upload(device, host, bytes); });
    measure(label + "down", [&] { download(host, device, bytes); });
  }
  measure(prefix + "pin+free 8 MiB", [] { pin_and_free(8 * mib); });
}

void compute_until(const std::stop_token& stop) {
  for (volatile word state = 1; !stop.stop_requested();) state = state * 3 + 1;
}

// Otherwise chance decides, for a whole process, whether the copying thread shares its core.
void give_each_a_core(std::vector<std::jthread>& threads) {
  cpu_set_t allowed;
  require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot read the affinity");
  int core = 0;
  for (std::jthread& each : threads) {
    while (!CPU_ISSET(core, &allowed)) ++core;
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(core, &own);
    ++core;
    require(pthread_setaffinity_np(each.native_handle(), sizeof own, &own) == 0,
            "cannot set the affinity");
  }
}

}  // namespace

void busy() {
  load_inputs();
  std::vector<word> host = pageable_block(largest_copy);
  word* device = device_block(largest_copy);
  const int cores = allowed_cores();
  for (const int count : {cores - 1, cores}) {
    std::vector<std::jthread> computing(count);
    for (std::jthread& each : computing) each = std::jthread(compute_until);
    if (count == cores) give_each_a_core(computing);
    std::this_thread::sleep_for(50ms);  // for the scheduler to spread them
    measure_copies_and_pins(std::to_string(count) + " spinning: ", host.data(), device);
  }
}

// The harness sets the affinity, as `taskset` would, before the process starts.
void few_cores() {
  load_inputs();
  std::vector<word> host = pageable_block(largest_copy);
  measure_copies_and_pins("", host.data(), device_block(largest_copy));
  measure("allocate+free 16 MiB", [] { allocate_and_free(16 * mib); });
}

// OpenMP's threads spin between the loops, on the cores that a copy's workers would use.
void openmp() {
  load_inputs();
  for (const std::size_t bytes : {4 * mib, 16 * mib}) {
    std::vector<word> input = pageable_block(bytes);
    std::vector<word> output = pageable_block(bytes);
    word* device = device_block(bytes);
    const std::size_t count = input.size();
    word frame = 0;
    measure("fill, up, kernel, down, sum " + std::to_string(bytes / mib) + " MiB", [&] {
      ++frame;
#pragma omp parallel for
      for (std::size_t i = 0; i < count; ++i) input[i] = frame;
      upload(device, input.data(), bytes);
      increment({256, 256}, device, count);
      download(output.data(), device, bytes);
      std::size_t sum = 0;
#pragma omp parallel for reduction(+ : sum)
      for (std::size_t i = 0; i < count; ++i) sum += output[i];
      require(sum == count * (frame + 1), "a frame's result is wrong");
    });
  }
}

}  // namespace company
