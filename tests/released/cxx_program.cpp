// The C++ interface as released, on the fake driver.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <headrace/headrace.hpp>
#include <headrace/pmr.hpp>
#include <numeric>
#include <vector>

#define REQUIRE(condition) require(condition, #condition)

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

void require(bool holds, const char* condition) {
  if (holds) return;
  std::fprintf(stderr, "no longer true: %s\n", condition);
  std::exit(1);
}

template <class Error, class Work>
bool throws(Work work) {
  try {
    work();
  } catch (const Error&) {
    return true;
  }
  return false;
}

std::vector<int> counting(std::size_t size) {
  std::vector<int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

void use_buffers_and_copies(headrace::stream_ref stream) {
  const std::vector<int> sent = counting(1000);
  std::vector<int> back(sent.size());
  headrace::device_buffer<int> buffer(sent.size(), stream);
  REQUIRE(buffer.size() == 1000 && buffer.size_bytes() == 4000);
  headrace::copy(sent, buffer, stream);
  headrace::copy(buffer, back, stream);
  REQUIRE(back == sent);

  const headrace::pinned_vector<int> pinned(2, 7);
  const std::vector<headrace::copy_request> batch{{pinned.data(), buffer.data(), sizeof(int)}};
  headrace::copy_batch(batch, stream);
  headrace::copy_bytes(buffer.data(), back.data(), 2 * sizeof(int), stream);
  REQUIRE(back[0] == 7 && back[1] == 2);

  const headrace::span<int> too_short(back.data(), 1);
  REQUIRE(throws<headrace::misuse_error>([&] { headrace::copy(buffer, too_short, stream); }));
  buffer.mark_used(stream);
  buffer.reset(stream);
  REQUIRE(buffer.empty());
}

void use_device_pool(headrace::stream_ref stream) {
  headrace::device_pool_options options;
  options.device = headrace::current_device;
  options.limit_bytes = 4 * mebibyte;
  options.backing = headrace::pool_backing::plain;
  options.max_mapping_bytes = 0;
  options.peer_devices = {};
  options.share_before_growing = true;
  headrace::device_pool pool(options);
  REQUIRE(pool.device() == 0 && pool.backing() == headrace::pool_backing::plain);
  pool.reserve(mebibyte);
  void* block = pool.allocate(mebibyte, stream);
  pool.mark_used(block, stream);

  const headrace::device_pool_statistics held = pool.statistics();
  REQUIRE(held.live_blocks == 1 && held.live_bytes == mebibyte);
  REQUIRE(held.reserved_bytes ==
          held.live_bytes + held.pending_bytes + held.graph_bytes + held.free_bytes);
  REQUIRE(held.peak_reserved_bytes <= held.limit_bytes && held.growths == 1);
  REQUIRE(held.transfers == 0 && held.remaps == 0);

  REQUIRE(throws<headrace::out_of_memory>([&] { return pool.allocate(8 * mebibyte, stream); }));
  pool.deallocate(block, stream);
  REQUIRE(throws<headrace::error>([&] { pool.deallocate(block); }));
  pool.trim();
  REQUIRE(pool.statistics().reserved_bytes == 0);
  REQUIRE(headrace::default_device_pool().device() == 0);
  REQUIRE(throws<headrace::cuda_error>([] { headrace::default_device_pool(99); }));
}

void use_pinned_pool(headrace::stream_ref stream) {
  headrace::pinned_pool_options options;
  options.device = 0;
  options.limit_bytes = 8 * mebibyte;
  headrace::pinned_pool pool(options);
  pool.reserve(mebibyte);
  pool.deallocate(pool.allocate(1), stream);
  {
    const headrace::pinned_vector<char> text(1, 'a', headrace::pinned_allocator<char>(pool));
    headrace::pinned_pmr_resource resource(pool);
    const std::pmr::vector<int> numbers(10, &resource);
    const headrace::pinned_pool_statistics held = pool.statistics();
    REQUIRE(held.live_blocks == 2 && held.limit_bytes == 8 * mebibyte && held.growths == 1);
    REQUIRE(held.reserved_bytes == held.live_bytes + held.pending_bytes + held.free_bytes);
  }
  pool.trim();
  REQUIRE(pool.statistics().reserved_bytes == 0 && pool.statistics().peak_reserved_bytes > 0);
  REQUIRE(headrace::default_pinned_pool().statistics().live_blocks == 0);
}

void use_mirror(headrace::stream_ref stream) {
  headrace::mirror<int> both(4);
  for (int& each : both.host_overwrite()) each = 5;
  both.host_write(headrace::slice{1, 1})[0] = 6;
  std::vector<int> seen(both.size());
  headrace::copy(both.device_read(stream), seen, stream);
  REQUIRE(seen == std::vector<int>({5, 6, 5, 5}));
  headrace::copy(counting(4), both.device_overwrite(stream), stream);
  headrace::copy(counting(1), both.device_write(stream, {3, 1}), stream);
  REQUIRE(both.host_read()[2] == 3 && both.host_read()[3] == 1);
  const headrace::mirror_statistics moved = both.statistics();
  REQUIRE(moved.uploaded_bytes == 4 * sizeof(int) && moved.downloaded_bytes == 4 * sizeof(int));
}

void use_pipeline(headrace::stream_ref stream) {
  const std::vector<int> given = counting(1000);
  std::vector<int> taken(given.size());
  std::vector<int> kept = given;
  headrace::pipeline_options options;
  options.chunk_items = 300;
  std::size_t next = 0;
  const auto kernel = [&](const headrace::chunk& part, const int* from, int* to, int* /*both*/) {
    REQUIRE(part.first == next);
    next += part.count;
    headrace::copy_bytes(from, to, part.count * sizeof(int), part.stream);
  };
  headrace::pipeline(options, stream, kernel, headrace::input(given), headrace::output(taken),
                     headrace::in_out(kept));
  REQUIRE(next == given.size() && taken == given && kept == given);
}

bool is_on_the_fake_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver != nullptr && dlsym(driver, "headrace_fake_controls") != nullptr;
}

void use_managed_memory(headrace::stream_ref stream) {
  REQUIRE(is_on_the_fake_driver());  // managed memory can hang a GPU that others share
  headrace::managed_options options;
  options.advice = headrace::managed_advice::read_mostly;
  options.oversubscribe = false;
  headrace::managed_buffer<int> shared(16, options);
  shared[15] = 9;
  shared.to_device(stream);
  shared.to_host(stream);
  REQUIRE(shared.size() == 16 && shared[15] == 9);

  const headrace::memory_choice choice = headrace::choose_memory(headrace::memory_usage::gpu_only);
  REQUIRE(choice.type == headrace::memory_type::device && !choice.reason.empty());
  const headrace::gpu_traits orin{87, true, false};
  REQUIRE(headrace::choose_memory(headrace::memory_usage::small_shared, orin).type ==
          headrace::memory_type::pinned);
}

}  // namespace

int main() try {
  headrace::warm_up().get();
  const headrace::stream_ref stream;
  use_buffers_and_copies(stream);
  use_device_pool(stream);
  use_pinned_pool(stream);
  use_mirror(stream);
  use_pipeline(stream);
  use_managed_memory(stream);
} catch (const std::exception& failure) {
  require(false, failure.what());
}
