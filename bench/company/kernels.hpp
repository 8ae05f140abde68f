#pragma once

// Launches. Every kernel ends by itself, whatever the host does.

#include <cuda_runtime.h>

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace company {

using word = std::uint32_t;

struct grid {
  unsigned blocks = 1;
  unsigned threads = 1;
};

/// In pinned memory.
struct server_flags {
  volatile int dismissed;
  volatile int timed_out;
};

/// Each block holds its place on a multiprocessor for `time`.
void occupy(grid shape, std::chrono::nanoseconds time, cudaStream_t stream = nullptr);

/// A persistent kernel: each block stays until it is dismissed, or for `limit`.
void serve(grid shape, server_flags* flags, std::chrono::nanoseconds limit, cudaStream_t stream);

void increment(grid shape, word* words, std::size_t count, cudaStream_t stream = nullptr);

/// Sets each word to 20 random bits, which take `depth` steps of arithmetic to make.
void scramble(grid shape, word* words, std::size_t count, word seed, int depth,
              cudaStream_t stream);

/// Three Thrust algorithms, each of which allocates and frees scratch memory.
void sort_unique_and_scan(word* words, std::size_t count, cudaStream_t stream);

}  // namespace company
