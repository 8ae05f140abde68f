// Allocations, frees, kernels and queries.

#include <cstring>

#include "stress/random/worker.hpp"

namespace headrace::testing {

// Few, so that pages keep being emptied.
constexpr std::size_t most_blocks = 6;
constexpr std::size_t page_bytes = 2 * mib;

// Most sizes repeat, so that blocks are reused. Some change as the rounds go by, so that kept
// blocks grow old and are given back while the program works.
std::size_t worker::any_size(bool pinned) {
  constexpr std::array<std::size_t, 8> small{8, 511, 512, 3000, 4096, 4096, 9001, 60'000};
  constexpr std::array<std::size_t, 3> filling{700'000, mib + 8, page_bytes - 512};
  constexpr std::array<std::size_t, 4> large{page_bytes, page_bytes + 8, 4 * mib, 5 * mib + 3};
  if (below(10) < (pinned ? 3U : 6U)) {
    return plan_.crowded && one_in(4) ? filling[below(filling.size())] : small[below(small.size())];
  }
  if (one_in(3)) return 4 * mib + 4096 * (plan_.number / 4 % 64) + (pinned ? 4 * below(8) : 0);
  return large[below(large.size())];
}

// Looks at what the new block holds, where that is certain, and then sets all of it.
block* worker::allocate(std::size_t bytes, bool pinned) {
  block made{.bytes = bytes, .pinned = pinned};
  CUresult result = CUDA_SUCCESS;
  if (pinned) {
    void* host = nullptr;
    const unsigned flags = below(4);  // portable, mapped or both
    result = flags == 0 ? cu.cuMemAllocHost(&host, bytes) : cu.cuMemHostAlloc(&host, bytes, flags);
    made.address = driver::address_of(host);
  } else if (bytes > 4096 && one_in(10)) {
    std::size_t pitch = 0;
    const std::size_t rows = divide_up(bytes, 2048);
    result = cu.cuMemAllocPitch(&made.address, &pitch, 2000, rows, 4);
    made.bytes = pitch * rows;
  } else {
    result = cu.cuMemAlloc(&made.address, bytes);
  }
  note(pinned ? "pin" : "allocate", made.bytes, result);
  if (result != CUDA_SUCCESS) return nullptr;

  if (made.bytes >= page_bytes) {
    digest(made, pinned ? "new-pinned" : "new");
  } else if (plan_.alone && !plan_.crowded) {
    digest(made, pinned ? "new-small-pinned" : "new-small");
  }
  CUstream stream = use(made, any_stream());
  expect(cu.cuMemsetD8Async(made.address, 1 + below(255), made.bytes, stream));
  return &blocks.emplace_back(made);
}

// May move the other blocks.
block& worker::device_block(std::size_t at_least) {
  const std::size_t first = below(blocks.size() + 1);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    block& each = blocks[(first + i) % blocks.size()];
    if (!each.pinned && each.bytes >= at_least) return each;
  }
  block* made = allocate(at_least != 0 ? round_up(at_least, mib) : any_size(false), false);
  if (made == nullptr) throw std::runtime_error("the GPU is full");
  return *made;
}

block worker::take(block& listed) {
  const block taken = std::exchange(listed, blocks.back());
  blocks.pop_back();
  return taken;
}

CUresult worker::release(CUdeviceptr address, bool pinned) {
  return pinned ? cu.cuMemFreeHost(driver::pointer_to(address)) : cu.cuMemFree(address);
}

void worker::churn_device() {
  if (below(most_blocks) >= blocks.size()) {
    allocate(any_size(false), false);
    return;
  }
  block& doomed = device_block();
  if (one_in(2)) digest(doomed, "last");  // still reading when the free is called
  block freed = take(doomed);
  if (one_in(100)) {
    CUstream stream = use(freed, any_stream(), false);
    note("free-async", freed.bytes, cu.cuMemFreeAsync(freed.address, stream));
    expect(cu.cuStreamSynchronize(stream));
    return;
  }
  note("free", freed.bytes, cu.cuMemFree(freed.address));
}

void worker::churn_pinned() {
  const auto found = std::ranges::find(blocks, true, &block::pinned);
  if (found == blocks.end() || (blocks.size() < most_blocks && one_in(4))) {
    allocate(any_size(true), true);
    return;
  }
  digest(*found, "last");
  const block freed = take(*found);
  note("unpin", freed.bytes, release(freed.address, true));
}

void worker::set_bytes() {
  block& target = any_block();
  const span part = any_span(target.bytes / 4, target.pinned ? 16 * kib : target.bytes);
  const CUdeviceptr at = target.address + 4 * part.offset;
  const auto value = static_cast<unsigned>(random_());
  const int stream = any_stream();
  CUstream queue = use(target, stream);
  if (stream == 0 && one_in(2)) {
    note("set", part.bytes, cu.cuMemsetD8(at + 1, value, part.bytes));
  } else {
    note("set-async", part.bytes, cu.cuMemsetD32Async(at, value, part.bytes, queue));
  }
}

void worker::run_kernel() {
  block& target = any_block();
  const span part = any_span(target.bytes / 4, target.pinned ? 16 * kib : target.bytes);
  CUdeviceptr at = target.address + 4 * part.offset;
  auto value = static_cast<std::uint32_t>(random_());
  std::uint64_t count = part.bytes;
  CUstream stream = use(target, any_stream());
  if (one_in(60)) {
    std::uint64_t nanoseconds = 20'000 + below(200'000);  // lets the host run ahead
    expect(launch(arena_.spin, 1, stream, {&nanoseconds}));
  }
  CUfunction kernel = one_in(3) ? arena_.fill : arena_.add;
  note("launch", count, launch(kernel, count, stream, {&at, &value, &count}));
}

// In several waves, between which other kernels may or may not get in.
void worker::fill_gpu() {
  const std::size_t waves = 1 + below(4);
  std::uint64_t nanoseconds = 50'000 + below(250'000);
  CUstream stream = streams_[any_stream()];
  const std::size_t threads = waves * arena_.threads_to_fill;
  note("fill-gpu", waves, launch(arena_.spin, threads, stream, {&nanoseconds}));
}

void worker::check_block() { digest(device_block(), "holds"); }

void worker::touch_pinned() {
  const auto found = std::ranges::find(blocks, true, &block::pinned);
  if (found == blocks.end()) return query();
  settle(*found);
  const span read = any_span(found->bytes, 64 * kib);
  note("read-pinned", read.bytes, hash(found->host() + read.offset, read.bytes));
  const span written = any_span(found->bytes, 64 * kib);
  std::memcpy(found->host() + written.offset, &source_[below(mib)], written.bytes);
}

void worker::query() {
  const block& asked = any_block();
  const CUdeviceptr inside = asked.address + below(asked.bytes);
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  unsigned type = 0;
  const CUresult range = cu.cuMemGetAddressRange(&start, &bytes, inside);
  const CUresult kind = cu.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, inside);
  note("query", range, start - asked.address, bytes, kind, type);
  if (asked.pinned && asked.bytes >= page_bytes) {
    unsigned flags = 0;
    const CUresult result = cu.cuMemHostGetFlags(&flags, asked.host());
    note("flags", result, flags);
  }
  // A block that has been revealed is really freed.
  unsigned long long id = 0;
  CUipcMemHandle handle{};
  if (one_in(40)) note("id", cu.cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, inside));
  if (one_in(200) && !asked.pinned) note("export", cu.cuIpcGetMemHandle(&handle, asked.address));
}

void worker::wait_for_stream() { note("wait", cu.cuStreamSynchronize(streams_[any_stream()])); }

void worker::wait_for_context() {
  note("wait-all", cu.cuCtxSynchronize());
  CUdeviceptr unused = 0;  // running out of memory empties the cache, so it must be rare
  if (one_in(20)) note("allocate-too-much", cu.cuMemAlloc(&unused, std::size_t{1} << 50));
}

}  // namespace headrace::testing
