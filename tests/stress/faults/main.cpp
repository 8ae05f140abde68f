// stress_faults SCENARIO: meets one kind of trouble, and prints all that it sees but addresses.

#include <cstring>

#include "stress/faults/program.hpp"

namespace headrace::testing {

std::map<std::string, void (*)()>& scenarios() {
  static std::map<std::string, void (*)()> all;
  return all;
}

const driver::entry_points& cu() {
  static const auto table = look_up_driver(CU_GET_PROC_ADDRESS_LEGACY_STREAM);
  return table;
}

void enter_primary_context() {
  CUcontext context = nullptr;
  must(cu().cuInit(0));
  must(cu().cuDevicePrimaryCtxRetain(&context, 0));
  must(cu().cuCtxSetCurrent(context));
}

CUdeviceptr new_device_block(std::size_t bytes) {
  CUdeviceptr block = 0;
  must(cu().cuMemAlloc(&block, bytes));
  return block;
}

char* new_pinned_block(std::size_t bytes) {
  void* block = nullptr;
  must(cu().cuMemAllocHost(&block, bytes));
  return static_cast<char*>(block);
}

CUstream new_stream() {
  CUstream stream = nullptr;
  must(cu().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUdeviceptr freed_device_block(std::size_t bytes) {
  must(cu().cuMemFree(new_device_block(bytes)));
  const CUdeviceptr block = new_device_block(bytes);
  must(cu().cuMemFree(block));
  must(cu().cuCtxSynchronize());  // it is reused only once it has been zeroed
  return block;
}

char* freed_pinned_block() {
  must(cu().cuMemFreeHost(new_pinned_block()));
  char* block = new_pinned_block();
  must(cu().cuMemFreeHost(block));
  return block;
}

namespace {

// Static, so that they need no memory when there is none, and outlast every destructor.
char sent[block_bytes];
char back[block_bytes];

bool is_zero(const char* start) {
  return start[0] == 0 && std::memcmp(start, start + 1, block_bytes - 1) == 0;
}

}  // namespace

void show_first_word(const char* what, CUdeviceptr block) {
  std::uint32_t word = 9;
  must(cu().cuMemcpyDtoH(&word, block, sizeof word));
  show(what, word);
}

void show_round_trips(CUdeviceptr block) {
  for (char mark = 1; mark <= 5; ++mark) {
    std::memset(sent, mark, block_bytes);
    const CUresult up = cu().cuMemcpyHtoD(block, sent, block_bytes);
    const CUresult down = cu().cuMemcpyDtoH(back, block, block_bytes);
    std::printf("round-trip %d %d %s\n", up, down,
                std::memcmp(sent, back, block_bytes) == 0 ? "right" : "wrong");
  }
}

void work() {
  for (int round = 0; round < 3; ++round) {
    CUdeviceptr device = 0;
    void* pinned = nullptr;
    HEADRACE_SHOW(cuMemAlloc(&device, block_bytes));
    HEADRACE_SHOW(cuMemAllocHost(&pinned, block_bytes));
    if (pinned != nullptr) {
      show("pinned-is-zero", is_zero(static_cast<char*>(pinned)));
      HEADRACE_SHOW(cuMemcpyDtoH(pinned, device, block_bytes));
      show("device-is-zero", is_zero(static_cast<char*>(pinned)));
      std::memset(pinned, 1, block_bytes);
    }
    HEADRACE_SHOW(cuMemsetD8(device, 1, block_bytes));
    if (round == 0) show_round_trips(device);
    HEADRACE_SHOW(cuMemFreeHost(pinned));
    HEADRACE_SHOW(cuMemFree(device));
  }
}

}  // namespace headrace::testing

int main(int argc, char** argv) try {
  const auto& all = headrace::testing::scenarios();
  if (argc != 2 || !all.contains(argv[1])) throw std::runtime_error("no such scenario");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  all.at(argv[1])();
} catch (const std::exception& error) {
  std::fprintf(stderr, "stress_faults: %s\n", error.what());
  return 1;
}
