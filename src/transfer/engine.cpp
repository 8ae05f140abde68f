#include "transfer/engine.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "driver/event.hpp"
#include "driver/pointer.hpp"
#include "driver/scopes.hpp"
#include "os/threads.hpp"
#include "os/workers.hpp"
#include "transfer/copy_judge.hpp"
#include "transfer/rings.hpp"
#include "transfer/staged_copy.hpp"

namespace headrace::transfer {
namespace {

using policy::path;
using policy::reason;

// Rows narrower than this are limited by the device or by per-row overhead, not by copying.
constexpr std::size_t narrowest_row = 512;
constexpr std::size_t widest_pitch = std::size_t{1} << 30;

// A host that was found busy is taken to stay so for this long, which saves asking.
constexpr std::chrono::milliseconds busy_for{4};

// For uploads, downloads, and downloads into untouched memory.
constinit std::array<copy_judge, 3> copy_judges;

int cores_to_spare(int usable) {
  using clock = std::chrono::steady_clock;
  static constinit std::atomic<clock::time_point> busy_until{};
  const auto now = clock::now();
  if (now < busy_until.load(std::memory_order_relaxed)) return 1;
  const int spare = os::spare_cores(usable);
  if (spare == 1) busy_until.store(now + busy_for, std::memory_order_relaxed);
  return spare;
}

bool has_simple_shape(const copy_job& work) {
  if (work.rows == 1) return true;
  const auto [narrow, wide] = std::minmax(work.host_pitch, work.device_pitch);
  return narrow >= work.width && wide <= widest_pitch && work.rows <= widest_pitch &&
         (work.width >= narrowest_row || wide == work.width);
}

// Only a copy that the driver would accept may be begun, since one that it refuses writes nothing.
bool joins_pageable_and_own_device(const copy_job& work, CUcontext context) {
  using driver::describe_pointer;
  using driver::memory_kind;
  const driver::pointer_info first = describe_pointer(work.device);
  if (first.kind != memory_kind::device || !first.holds(work.device, work.device_extent())) {
    return false;
  }
  const CUdeviceptr host_last = driver::address_of(work.host) + work.host_extent() - 1;
  if (describe_pointer(host_last).kind != memory_kind::pageable) return false;
  if (first.context != nullptr) return first.context == context;
  CUdevice device = -1;
  return driver::cu().cuCtxGetDevice(&device) == CUDA_SUCCESS && first.device == device &&
         driver::is_wholly_usable(work.device, work.device_extent());
}

bool is_live_stream_of(CUstream stream, CUcontext context) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  CUcontext owner = nullptr;
  return driver::cu().cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
         capture == CU_STREAM_CAPTURE_STATUS_NONE &&
         driver::cu().cuStreamGetCtx(stream, &owner) == CUDA_SUCCESS && owner == context;
}

bool may_wait(const copy_job& work, CUstream stream, bool asynchronous) {
  if (!asynchronous || work.way == direction::download) return true;
  return policy::async_upload_may_block(
      work.bytes(), [&] { return driver::cu().cuStreamQuery(stream) == CUDA_SUCCESS; });
}

// Earlier work may be what writes the source, so it must end before we read. Synchronising the
// stream would miss work that it follows only implicitly, such as the legacy stream's. An event
// follows that too, and unlike a small copy it does not queue behind other streams' copies.
bool wait_for_turn(CUstream stream, bool asynchronous) {
  driver::event turn;
  if (turn.record(stream) != CUDA_SUCCESS || turn.wait() != CUDA_SUCCESS) return false;
  // Only synchronous copies print what kernels have passed to `printf`.
  return asynchronous || driver::cu().cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

// One copy, from the offer to the verdict on it.
class copy_attempt {
 public:
  copy_attempt(const copy_job& work, CUstream stream, const engine_options& options)
      : work_(work),
        stream_(stream),
        options_(options),
        checks_(options.self_check && !options.always) {}

  copy_outcome make() {
    if (const auto objection = weigh()) return {.passed = objection};
    copy_judge::call call(checks_ ? &judge() : nullptr, work_.bytes(), expected_seconds());
    const auto by_driver = [&]() -> copy_outcome {
      if (!options_.by_driver) return {.passed = call.why_driver()};
      return {call.make_by_driver(options_.by_driver), call.why_driver()};
    };
    if (call.taken() == path::driver) return by_driver();

    const driver::relaxed_capture_scope relaxed;
    CUcontext context = driver::current_context();
    if (!joins_pageable_and_own_device(work_, context) || !is_live_stream_of(stream_, context) ||
        !may_wait(work_, stream_, options_.asynchronous)) {
      return {.passed = reason::unsupported};
    }
    const auto memory = current_ring();
    if (!memory) return {.passed = reason::unsupported};
    if (!is_set_up(*memory)) return {.passed = reason::setting_up};
    if (!wait_for_turn(stream_, options_.asynchronous)) return {.passed = reason::unsupported};
    return call.taken() == path::ours ? stage(*memory, call) : by_driver();
  }

 private:
  [[nodiscard]] double gain_on(int cores) const {
    return untouched_ ? policy::untouched_staging_gain(*options_.costs, work_.bytes(), cores)
                      : policy::staging_gain(*options_.costs, work_.way, work_.bytes(), cores);
  }

  [[nodiscard]] int threads_on(int cores) const {
    return options_.most_threads > 0 ? std::min(cores, options_.most_threads) : cores;
  }

  // Looks at the cores and the host memory, and makes no call to the driver.
  std::optional<reason> weigh() {
    if (!has_simple_shape(work_)) return reason::unsupported;
    cores_ = os::usable_cores();
    if (!options_.always && gain_on(threads_on(cores_)) == 0) return reason::no_gain;
    if (checks_) {
      cores_ = cores_to_spare(cores_);
      if (gain_on(threads_on(cores_)) == 0) return reason::busy_host;
    }
    if (work_.way == direction::upload) return std::nullopt;
    const os::page_state state = os::state_before_writing(
        work_.host, work_.host + work_.rows / 2 * work_.host_pitch + work_.width / 2);
    untouched_ = state == os::page_state::untouched;
    return state == os::page_state::file ? std::optional(reason::mapped_file) : std::nullopt;
  }

  // A copy waits for staging memory only if it gains far more than that costs.
  [[nodiscard]] bool is_set_up(ring& memory) const {
    if (!checks_ ||
        gain_on(threads_on(cores_)) >= policy::staging_setup_threshold(*options_.costs)) {
      memory.touch(std::min(divide_up(work_.bytes(), ring::part_bytes), ring::most_parts));
    }
    const bool one_part_will_do =
        work_.way == direction::upload && work_.bytes() <= ring::part_bytes;
    memory.touch_in_background(
        one_part_will_do && copy_judge::copies_under_way() < 2 ? 1 : ring::most_parts);
    return memory.has_touched_parts();
  }

  copy_outcome stage(ring& memory, copy_judge::call& call) {
    const int threads = options_.always
                            ? threads_on(cores_)
                            : policy::staging_threads(work_.bytes(), threads_on(cores_));
    const staging_plan plan =
        plan_staging(work_, untouched_, threads, cores_, copy_judge::copies_under_way());
    if (work_.way == direction::download) memory.widen_rotation();
    const ring::lease through = memory.borrow(std::min(work_.bytes(), plan.lap_bytes));
    if (!through) give_up_current_ring();
    const auto staged = [&] { return staged_copy(work_, stream_, through, plan, memory.node()); };
    if (!through || call.make_staged(staged) != CUDA_SUCCESS)
      return {.passed = reason::unsupported};
    return {.result = CUDA_SUCCESS};
  }

  [[nodiscard]] copy_judge& judge() const {
    return copy_judges[work_.way == direction::upload ? 0 : untouched_ ? 2 : 1];
  }

  [[nodiscard]] double expected_seconds() const {
    const machine::profile& costs = *options_.costs;
    const machine::curve& expected = work_.way == direction::upload ? costs.upload.pageable
                                     : untouched_ ? costs.pageable_untouched_download
                                                  : costs.download.pageable;
    return expected.seconds_for(work_.bytes());
  }

  const copy_job& work_;
  CUstream stream_;
  const engine_options& options_;
  const bool checks_;
  int cores_ = 1;
  bool untouched_ = false;
};

}  // namespace

bool is_large_pageable_copy(const copy_job& work) {
  return work.host != nullptr && work.bytes() >= smallest_staged_copy &&
         driver::describe_pointer(work.host).kind == driver::memory_kind::pageable &&
         driver::describe_pointer(work.device).kind == driver::memory_kind::device;
}

copy_outcome offer_copy(const copy_job& work, CUstream stream,
                        const engine_options& options) noexcept try {
  if (os::is_forked_child() || driver::current_context() == nullptr)
    return {.passed = reason::unsupported};
  os::watch_forks();
  return copy_attempt(work, stream, options).make();
} catch (const std::exception&) {
  return {.passed = reason::unsupported};
}

bool prepare_engine() noexcept try {
  const driver::relaxed_capture_scope relaxed;
  os::watch_forks();
  const auto memory = os::is_forked_child() ? nullptr : current_ring();
  if (!memory) return false;
  memory->touch(ring::most_parts);
  return static_cast<bool>(memory->borrow(ring::most_parts * ring::part_bytes));
} catch (const std::exception&) {
  return false;
}

}  // namespace headrace::transfer
