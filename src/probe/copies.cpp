#include <sys/mman.h>

#include <cstring>
#include <headrace/error.hpp>
#include <utility>

#include "os/workers.hpp"
#include "probe/steps.hpp"
#include "transfer/engine.hpp"
#include "transfer/pinning.hpp"

namespace headrace::probe {
namespace {

using transfer::copy_job;
using transfer::direction;

// Untouched memory as a large `malloc` gives it, which might instead reuse what was just freed.
class pageable_memory {
 public:
  explicit pageable_memory(std::size_t bytes)
      : size_(bytes),
        data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ == MAP_FAILED) throw error("not enough host memory: try a smaller --largest");
  }
  ~pageable_memory() { munmap(data_, size_); }
  pageable_memory(const pageable_memory&) = delete;
  pageable_memory& operator=(const pageable_memory&) = delete;

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(data_); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::size_t size_;
  void* data_;
};

// Hands out one stretch of a large buffer after another, so that none is still in the CPU cache.
class cold_memory {
 public:
  cold_memory(std::byte* start, std::size_t bytes) : start_(start), size_(bytes) {
    os::for_each_piece(bytes, mib, os::usable_cores(), [&](std::size_t offset, std::size_t length) {
      std::memset(start + offset, 0x5A, length);
    });
  }

  std::byte* next(std::size_t bytes) {
    if (used_ + bytes > size_) used_ = 0;
    return start_ + std::exchange(used_, used_ + round_up(bytes, 4 * kib));
  }

 private:
  std::byte* start_;
  std::size_t size_;
  std::size_t used_ = 0;
};

sampler::sample time_driver_copy(const copy_job& copy) {
  return {seconds_of([&] {
    driver::check(copy.way == direction::upload
                      ? driver::cu().cuMemcpyHtoD(copy.device, copy.host, copy.width)
                      : driver::cu().cuMemcpyDtoH(copy.host, copy.device, copy.width),
                  "copying");
    wait_for_device();
  })};
}

sampler::sample time_staged_copy(const copy_job& copy, int threads) {
  bool staged = false;
  const double seconds = seconds_of([&] {
    staged = transfer::offer_copy(copy, CU_STREAM_LEGACY, {.most_threads = threads, .always = true})
                 .staged();
    wait_for_device();
  });
  return staged ? sampler::sample{seconds} : sampler::sample{};
}

// The engine starts its threads in its first copy, so what that takes beyond the second counts too.
// Nothing where the engine does not serve this machine.
std::optional<double> time_engine_set_up(const copy_job& copy, int threads) {
  bool ready = threads >= 2;
  const double prepare = seconds_of([&] { ready = ready && transfer::prepare_engine(); });
  if (!ready) return std::nullopt;
  const auto first = time_staged_copy(copy, threads);
  const auto second = time_staged_copy(copy, threads);
  if (first.empty() || second.empty()) return std::nullopt;
  return prepare + std::max(0.0, first[0] - second[0]);
}

}  // namespace

void measure_copies(const sampler& clock, std::size_t largest, machine::profile& costs) {
  const device_block device(largest);
  const pageable_memory pageable_store(4 * largest);
  const auto pinned_store = transfer::pinned_block::allocate(largest, 0, transfer::on_fork::hide);
  cold_memory pageable(pageable_store.data(), pageable_store.size());
  cold_memory pinned(pinned_store.data(), pinned_store.size());
  time_driver_copy({direction::upload, pinned.next(largest), device.address(), largest});

  const int most_threads = policy::staging_threads(gib, costs.cores);
  const auto set_up = time_engine_set_up(
      {direction::upload, pageable.next(4 * mib), device.address(), 4 * mib}, most_threads);
  costs.engine_setup_seconds = set_up.value_or(0);
  const auto thread_counts = set_up ? sizes_up_to(most_threads, {2, 4, 8}) : std::vector<size_t>();

  const auto large = sizes_up_to(largest, {2 * mib, 4 * mib, 16 * mib, 64 * mib});
  auto all = large;
  all.insert(all.begin(), {64, 4 * kib, 64 * kib, 512 * kib});
  for (const direction way : {direction::upload, direction::download}) {
    machine::copy_costs& copies = way == direction::upload ? costs.upload : costs.download;
    const auto copy_with = [&](cold_memory& host, std::size_t bytes) {
      return copy_job{way, host.next(bytes), device.address(), bytes};
    };
    const auto by_driver = [&](cold_memory& host) {
      return clock.curves(
          1, all, [&](std::size_t bytes) { return time_driver_copy(copy_with(host, bytes)); })[0];
    };
    copies.pinned = by_driver(pinned);
    copies.pageable = by_driver(pageable);
    for (const std::size_t count : thread_counts) {
      const auto threads = static_cast<int>(count);
      const machine::curve time = clock.curves(1, large, [&](std::size_t bytes) {
        return time_staged_copy(copy_with(pageable, bytes), threads);
      })[0];
      if (!time.points.empty()) copies.staged.push_back({threads, time});
    }
  }

  const auto into_untouched = [&](auto time_copy) {
    const auto sizes = sizes_up_to(largest, {4 * kib, 2 * mib, 16 * mib, 64 * mib});
    return clock.curves(1, sizes, [&](std::size_t bytes) {
      const pageable_memory untouched(bytes);
      return time_copy(copy_job::download(untouched.data(), device.address(), bytes));
    })[0];
  };
  costs.pageable_untouched_download = into_untouched(time_driver_copy);
  if (!set_up) return;
  costs.staged_untouched_download = into_untouched([&](const copy_job& copy) {
    return time_staged_copy(copy, std::max(1, policy::staging_threads(copy.width, costs.cores)));
  });
}

}  // namespace headrace::probe
