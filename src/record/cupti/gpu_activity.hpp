#pragma once

// Kernels, copies and page faults as the GPU ran them, from CUPTI. Everything here is optional:
// where it fails, the trace gets a gap that says why.

namespace headrace::record {

/// Starts once, when there is a context. Starting earlier would add CUPTI's own work to the
/// program's start-up, and that is one of the things being measured.
void start_gpu_activity();

bool traces_gpu_activity();

/// Called before the first managed allocation, so that other programs pay nothing for it.
void start_fault_tracing();

/// Hands CUPTI over to the program's own profiler, for good: it serves only one client.
void step_aside();

}  // namespace headrace::record
