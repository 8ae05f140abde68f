#pragma once

// The two legs of a staged copy. Both address the transfer as if its rows lay end to end, which is
// how they lie in the ring.

#include "transfer/copy_job.hpp"
#include "transfer/stream_copy.hpp"

namespace headrace::transfer {

/// Between the program's host memory and `staged`.
void copy_host_range(const copy_job& work, std::size_t offset, std::size_t bytes, std::byte* staged,
                     copy_function copy);

/// Between `staged` and the device.
CUresult enqueue_device_range(const copy_job& work, std::size_t offset, std::size_t bytes,
                              std::byte* staged, CUstream stream);

}  // namespace headrace::transfer
