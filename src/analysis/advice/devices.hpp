#pragma once

// What a trace's GPU can do. Where the trace does not say, its name decides.

#include "trace/recording.hpp"

namespace headrace::analysis {

bool is_integrated(const trace::device_description& device);
bool lacks_concurrent_managed_access(const trace::device_description& device);
/// False for the Jetsons before Orin.
bool can_have_cuda_12(const trace::device_description& device);

}  // namespace headrace::analysis
