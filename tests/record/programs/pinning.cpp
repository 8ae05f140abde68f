// Programs that pin memory.

#include <algorithm>

#include "program.hpp"

namespace programs {

// Pins `buffers` at a time, uploads each of them `transfers` times, and frees them.
void pin_and_upload(int rounds, std::size_t buffers, std::size_t bytes, int transfers) {
  start_cuda();
  const CUdeviceptr target = device_block(bytes);
  for (int round = 0; round < rounds; ++round) {
    std::vector<void*> pinned(buffers);
    for (void*& buffer : pinned) must(cuMemAllocHost(&buffer, bytes));
    for (int transfer = 0; transfer < transfers; ++transfer) {
      for (void* buffer : pinned) must(cuMemcpyHtoD(target, buffer, bytes));
    }
    for (void* buffer : pinned) must(cuMemFreeHost(buffer));
  }
}

HEADRACE_PROGRAM(pin_per_transfer) { pin_and_upload(20, 1, 4 * mib, 1); }
HEADRACE_PROGRAM(pin_several_once) { pin_and_upload(1, 10, 2 * mib, 20); }
HEADRACE_PROGRAM(pin_for_one_transfer) { pin_and_upload(1, 1, 64 * mib, 1); }
HEADRACE_PROGRAM(pin_and_reuse) { pin_and_upload(1, 1, 8 * mib, 600); }

HEADRACE_PROGRAM(register_per_transfer) {
  start_cuda();
  std::vector<char> frame(8 * mib, 1);
  const CUdeviceptr target = device_block(frame.size());
  for (int round = 0; round < 20; ++round) {
    must(cuMemHostRegister(frame.data(), frame.size(), 0));
    must(cuMemcpyHtoD(target, frame.data(), frame.size()));
    must(cuMemHostUnregister(frame.data()));
  }
}

HEADRACE_PROGRAM(registers_fresh_memory_twice) {
  start_cuda();
  void* fresh = untouched_memory(8 * mib);
  for (int round = 0; round < 2; ++round) {
    must(cuMemHostRegister(fresh, 8 * mib, 0));
    std::fill_n(static_cast<char*>(fresh), 8 * mib, 1);
    must(cuMemHostUnregister(fresh));
  }
}

}  // namespace programs
