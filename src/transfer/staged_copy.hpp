#pragma once

// Note [Staged copies]
//
// The device can only reach pinned memory, so the driver copies pageable memory through a pinned
// buffer, on one thread, which is the bottleneck. Here the workers do that part, in small pieces,
// through a ring. The calling thread alone talks to the driver: it joins finished pieces into
// larger DMA transfers and puts them on the caller's own stream. So workers never contend for the
// driver's lock, and with no stream of ours there is no hardware queue to share with unrelated
// work. Several threads' copies run side by side, each through its own parts of the ring.

#include <cstdint>

#include "transfer/copy_job.hpp"
#include "transfer/ring.hpp"
#include "transfer/stream_copy.hpp"

namespace headrace::transfer {

struct staging_plan {
  int threads = 1;                   ///< the caller's included
  int cores = 1;                     ///< for all copies together
  std::size_t piece_bytes = 0;       ///< what a thread copies at a time; divides a part of the ring
  std::size_t lap_bytes = SIZE_MAX;  ///< the most of the ring to use
  copy_function copy = nullptr;
};

/// `copies` are under way, this one included.
staging_plan plan_staging(const copy_job& work, bool untouched, int threads, int cores, int copies);

/// Does the whole transfer and waits for it. The stream must have reached it already.
CUresult staged_copy(const copy_job& work, CUstream stream, const ring::lease& through,
                     const staging_plan& plan, const std::optional<os::numa_node>& node);

}  // namespace headrace::transfer
