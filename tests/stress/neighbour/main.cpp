// stress_neighbour: uses the GPU in bursts until its input is closed, and checks its own results.
//
// Processes take turns on a GPU, so during a burst each wait of another process can last a time
// slice. Without the rests, a million operations would take many minutes.

#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

#include "os/units.hpp"
#include "support/program_driver.hpp"

namespace headrace::testing {
namespace {

using namespace std::chrono_literals;

// So it is at work for a fifth of the time, and slows another process by about a quarter at most.
constexpr int rest_for_each_unit_of_work = 4;

// Leaves freed memory that is not zero, which the other process must never be given as it is.
void burst(const driver::entry_points& cu, const kernels& loaded, std::uint32_t mark) {
  const std::size_t bytes = (2 + mark % 4) * mib;
  const std::size_t count = bytes / sizeof mark;
  CUdeviceptr words = 0;
  must(cu.cuMemAlloc(&words, bytes));
  loaded.fill(nullptr, words, mark, count);
  const std::uint64_t threads = threads_to_fill_gpu(cu);
  for (int i = 0; i < 16; ++i) loaded.spin(nullptr, 1ms, threads);
  loaded.add(nullptr, words, mark, count);
  std::vector<std::uint32_t> tail(1024);
  const std::size_t tail_bytes = tail.size() * sizeof mark;
  must(cu.cuMemcpyDtoH(tail.data(), words + bytes - tail_bytes, tail_bytes));
  if (tail != std::vector(tail.size(), 2 * mark)) throw std::runtime_error("a result is wrong");
  must(cu.cuMemFree(words));
}

bool input_closes_within(std::chrono::nanoseconds time) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, static_cast<int>(time / 1ms)) > 0;
}

void work_until_dismissed() {
  const auto cu = look_up_driver(CU_GET_PROC_ADDRESS_LEGACY_STREAM);
  CUcontext context = nullptr;
  must(cu.cuInit(0));
  must(cu.cuDevicePrimaryCtxRetain(&context, 0));
  must(cu.cuCtxSetCurrent(context));
  const kernels loaded = kernels::from(cu);
  for (std::uint32_t mark = 1;; ++mark) {
    const auto start = std::chrono::steady_clock::now();
    burst(cu, loaded, mark);
    const auto worked = std::chrono::steady_clock::now() - start;
    if (input_closes_within(rest_for_each_unit_of_work * worked)) return;
  }
}

}  // namespace
}  // namespace headrace::testing

int main() try { headrace::testing::work_until_dismissed(); } catch (const std::exception& error) {
  std::fprintf(stderr, "stress_neighbour: %s\n", error.what());
  return 1;
}
