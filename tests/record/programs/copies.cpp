// Programs that copy.

#include <unistd.h>

#include <cstdio>
#include <latch>
#include <thread>

#include "program.hpp"

namespace programs {

void upload_frames(bool registered) {
  start_cuda();
  std::vector<char> frame(16 * mib, 1);
  const CUdeviceptr target = device_block(frame.size());
  if (registered) must(cuMemHostRegister(frame.data(), frame.size(), 0));
  for (int round = 0; round < 20; ++round) must(cuMemcpyHtoD(target, frame.data(), frame.size()));
  if (registered) must(cuMemHostUnregister(frame.data()));
}

HEADRACE_PROGRAM(pageable_frames) { upload_frames(false); }
HEADRACE_PROGRAM(registered_frames) { upload_frames(true); }

HEADRACE_PROGRAM(uploads_with_every_core_busy) {
  start_cuda();
  const std::vector<char> frame(4 * mib, 1);
  const CUdeviceptr target = device_block(frame.size());
  const long cores = sysconf(_SC_NPROCESSORS_ONLN);
  std::latch spinning(cores);
  std::vector<std::jthread> spinners(static_cast<std::size_t>(cores));
  for (std::jthread& each : spinners) {
    each = std::jthread([&](const std::stop_token& stop) {
      spinning.count_down();
      while (!stop.stop_requested()) std::this_thread::yield();
    });
  }
  spinning.wait();
  for (const std::size_t bytes : {mib, 4 * mib}) must(cuMemcpyHtoD(target, frame.data(), bytes));
}

HEADRACE_PROGRAM(download_after_long_kernel) {
  start_cuda();
  const testing::kernels gpu = load_kernels();
  std::vector<char> result(100'000);
  const CUdeviceptr source = device_block(result.size());
  gpu.spin(nullptr, 900ms);
  must(cuMemcpyDtoH(result.data(), source, result.size()));
}

HEADRACE_PROGRAM(copy_once_and_print) {
  start_cuda();
  const std::vector<float> values(100'000, 1);
  must(cuMemcpyHtoD(device_block(400'000), values.data(), 400'000));
  for (const float value : values) {
    std::printf("%f\n", value);
    std::fflush(stdout);
  }
}

HEADRACE_PROGRAM(copy_row_by_row) {
  start_cuda();
  constexpr std::size_t row = 256;
  const std::vector<char> matrix(5000 * row, 1);
  const CUdeviceptr target = device_block(matrix.size());
  for (std::size_t at = 0; at < matrix.size(); at += row) {
    must(cuMemcpyHtoD(target + at, &matrix[at], row));
  }
}

HEADRACE_PROGRAM(poll_a_flag) {
  start_cuda();
  const testing::kernels gpu = load_kernels();
  const CUdeviceptr counter = device_block(4);
  gpu.fill(nullptr, counter, 0, 1);
  for (std::uint32_t seen = 0; seen < 2000;) {
    gpu.add(nullptr, counter, 1, 1);
    must(cuMemcpyDtoH(&seen, counter, sizeof seen));
  }
}

void upload_and_compute(CUstream copying, CUstream computing, std::chrono::milliseconds kernel) {
  const testing::kernels gpu = load_kernels();
  constexpr std::size_t bytes = 16 * mib;
  void* samples = nullptr;
  must(cuMemAllocHost(&samples, bytes + mib));
  const CUdeviceptr target = device_block(bytes);
  for (std::size_t round = 0; round < 50; ++round) {
    const char* batch = static_cast<const char*>(samples) + 4096 * round;
    must(cuMemcpyHtoDAsync(target, batch, bytes, copying));
    gpu.spin(computing, kernel);
  }
  must(cuCtxSynchronize());
}

HEADRACE_PROGRAM(batches_on_one_stream) {
  start_cuda();
  CUstream only = make_stream();
  upload_and_compute(only, only, 2ms);
}

HEADRACE_PROGRAM(batches_on_two_streams) {
  start_cuda();
  upload_and_compute(make_stream(), make_stream(), 20ms);
}

// So long that being preempted during start-up does not make a finding.
HEADRACE_PROGRAM(clean) {
  start_cuda();
  const testing::kernels gpu = load_kernels();
  gpu.spin(make_stream(), 8s);
  gpu.spin(make_stream(), 8s);
  must(cuCtxSynchronize());
}

}  // namespace programs
