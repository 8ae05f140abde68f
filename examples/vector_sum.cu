// "My program does almost nothing, and takes a third of a second." It adds two short vectors.
// Nearly all of its time goes to starting CUDA and to shutting it down.

#include <vector>

#include "example.cuh"

__global__ void add(const std::uint32_t* left, std::uint32_t* right, std::size_t count) {
  const std::size_t i = thread_index();
  if (i < count) right[i] += left[i];
}

int main(int argc, char** argv) {
  const std::size_t count = 1000 * scale(argc, argv, "thousand elements", 100);
  const std::size_t bytes = count * sizeof(std::uint32_t);
  std::vector<std::uint32_t> left(count);
  std::vector<std::uint32_t> right(count);
  for (std::size_t i = 0; i < count; ++i) {
    left[i] = static_cast<std::uint32_t>(i);
    right[i] = static_cast<std::uint32_t>(3 * i + 1);
  }

  std::uint32_t* left_on_device = nullptr;
  std::uint32_t* right_on_device = nullptr;
  CHECK(cudaMalloc(&left_on_device, bytes));
  CHECK(cudaMalloc(&right_on_device, bytes));
  CHECK(cudaMemcpy(left_on_device, left.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(right_on_device, right.data(), bytes, cudaMemcpyHostToDevice));
  add<<<blocks_for(count), block_size>>>(left_on_device, right_on_device, count);
  CHECK(cudaGetLastError());
  std::vector<std::uint32_t> sums(count);
  CHECK(cudaMemcpy(sums.data(), right_on_device, bytes, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(left_on_device));
  CHECK(cudaFree(right_on_device));

  bool correct = true;
  std::uint64_t checksum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    correct &= sums[i] == left[i] + right[i];
    checksum += sums[i];
  }
  return finish(correct, checksum);
}
