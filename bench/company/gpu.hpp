#pragma once

// The CUDA calls that the scenarios share. A failure ends the process, from any thread.

#include <source_location>
#include <vector>

#include "kernels.hpp"

namespace company {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

void require(bool holds, const char* otherwise,
             std::source_location where = std::source_location::current());
void check(cudaError_t result, std::source_location where = std::source_location::current());

word* device_block(std::size_t bytes);
word* pinned_block(std::size_t bytes);
/// Its pages are resident.
std::vector<word> pageable_block(std::size_t bytes);
/// Does not wait for the default stream.
cudaStream_t new_stream();

void allocate_and_free(std::size_t bytes);
void pin_and_free(std::size_t bytes);
void upload(word* device, const word* host, std::size_t bytes);
void download(word* host, const word* device, std::size_t bytes);

/// These also report a launch of this thread's that failed.
void finish(cudaStream_t stream);
void finish_all();

/// A block on every multiprocessor, with room left for other kernels.
grid across_gpu();
/// As many threads as the GPU can hold at once, `waves` times over.
grid filling_gpu(unsigned waves);

/// Stands for a program's past: some large uploads, and the first launch of each common kernel.
void load_inputs();

}  // namespace company
