#include "kernels.hpp"

namespace company {
namespace {

__device__ std::int64_t gpu_nanoseconds() {
  std::int64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void occupy_kernel(std::int64_t nanoseconds) {
  const std::int64_t end = gpu_nanoseconds() + nanoseconds;
  while (gpu_nanoseconds() < end) {
  }
}

__global__ void serve_kernel(server_flags* flags, std::int64_t limit) {
  const std::int64_t end = gpu_nanoseconds() + limit;
  while (threadIdx.x == 0 && flags->dismissed == 0) {
    if (gpu_nanoseconds() > end) {
      flags->timed_out = 1;
      break;
    }
    __nanosleep(10'000);
  }
  __syncthreads();  // the other threads keep their places meanwhile
}

__global__ void increment_kernel(word* words, std::size_t count) {
  const unsigned step = gridDim.x * blockDim.x;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) ++words[i];
}

__global__ void scramble_kernel(word* words, std::size_t count, word seed, int depth) {
  const unsigned step = gridDim.x * blockDim.x;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
    word state = static_cast<word>(i) + seed * 0x9e3779b9U;
    for (int turn = 0; turn < depth; ++turn) {
      state += turn;
      state = (state ^ state >> 16) * 0x85ebca6bU;
      state = (state ^ state >> 13) * 0xc2b2ae35U;
      state ^= state >> 16;
    }
    words[i] = state >> 12;
  }
}

}  // namespace

void occupy(grid shape, std::chrono::nanoseconds time, cudaStream_t stream) {
  occupy_kernel<<<shape.blocks, shape.threads, 0, stream>>>(time.count());
}

void serve(grid shape, server_flags* flags, std::chrono::nanoseconds limit, cudaStream_t stream) {
  serve_kernel<<<shape.blocks, shape.threads, 0, stream>>>(flags, limit.count());
}

void increment(grid shape, word* words, std::size_t count, cudaStream_t stream) {
  increment_kernel<<<shape.blocks, shape.threads, 0, stream>>>(words, count);
}

void scramble(grid shape, word* words, std::size_t count, word seed, int depth,
              cudaStream_t stream) {
  scramble_kernel<<<shape.blocks, shape.threads, 0, stream>>>(words, count, seed, depth);
}

}  // namespace company
