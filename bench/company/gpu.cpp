#include "gpu.hpp"

#include <cstdio>
#include <cstdlib>

namespace company {
namespace {

unsigned attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return static_cast<unsigned>(value);
}

}  // namespace

void require(bool holds, const char* otherwise, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: %s\n", where.file_name(), where.line(), otherwise);
  std::_Exit(1);
}

void check(cudaError_t result, std::source_location where) {
  if (result != cudaSuccess) require(false, cudaGetErrorString(result), where);
}

word* device_block(std::size_t bytes) {
  void* block = nullptr;
  check(cudaMalloc(&block, bytes));
  return static_cast<word*>(block);
}

word* pinned_block(std::size_t bytes) {
  void* block = nullptr;
  check(cudaMallocHost(&block, bytes));
  return static_cast<word*>(block);
}

std::vector<word> pageable_block(std::size_t bytes) {
  return std::vector<word>(bytes / sizeof(word), 1);
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void allocate_and_free(std::size_t bytes) { check(cudaFree(device_block(bytes))); }

void pin_and_free(std::size_t bytes) { check(cudaFreeHost(pinned_block(bytes))); }

void upload(word* device, const word* host, std::size_t bytes) {
  check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
}

void download(word* host, const word* device, std::size_t bytes) {
  check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

void finish(cudaStream_t stream) {
  check(cudaGetLastError());
  check(cudaStreamSynchronize(stream));
}

void finish_all() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

grid across_gpu() { return {attribute(cudaDevAttrMultiProcessorCount), 256}; }

// No multiprocessor holds more than two of the largest blocks.
grid filling_gpu(unsigned waves) {
  return {attribute(cudaDevAttrMultiProcessorCount) * 2 * waves,
          attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / 2};
}

void load_inputs() {
  constexpr std::size_t bytes = 64 * mib;
  const std::vector<word> host = pageable_block(bytes);
  word* device = device_block(bytes);
  for (int i = 0; i < 6; ++i) upload(device, host.data(), bytes);
  increment({}, device, 1);
  occupy({}, {});
  finish_all();
}

}  // namespace company
