#pragma once

// What a trace's GPU can do. Where the trace does not say, its name decides.

#include <cstdint>

#include "machine/profile.hpp"
#include "policy/gpu_traits.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

bool is_integrated(const trace::device_description& device);
bool lacks_concurrent_managed_access(const trace::device_description& device);
/// False for the Jetsons before Orin.
bool can_have_cuda_12(const trace::device_description& device);

/// The machine that `run` would find. With several GPUs, it has the limits of each.
struct recorded_machine {
  bool runs_cuda_12 = true;
  policy::gpu_traits gpu;
  int cores = 0;
  std::uint64_t gpu_bytes = 0;  ///< no trace has these two, so they are estimates
  std::uint64_t host_bytes = 0;
};

recorded_machine machine_of(const trace::recording& recorded, const machine::profile& costs);

}  // namespace headrace::analysis
