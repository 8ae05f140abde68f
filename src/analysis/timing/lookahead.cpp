#include "analysis/timing/lookahead.hpp"

#include <algorithm>
#include <bit>

namespace headrace::analysis {
namespace {

using trace::event_kind;

constexpr std::uint64_t longest_window = 1U << 17U;
// Correlation numbers also count the calls that a trace leaves out.
constexpr std::size_t correlations_per_slot = 16;

bool starts_activity(event_kind kind) {
  return kind == event_kind::launch || kind == event_kind::copy || kind == event_kind::fill;
}

bool is_gpu_work(event_kind kind) {
  return kind == event_kind::gpu_kernel || kind == event_kind::gpu_copy ||
         kind == event_kind::gpu_fill;
}

void join_halves(joined_event& call, joined_event& activity) {
  const trace::event& ran = activity.what;
  if (!call.has_partner) {
    call.gpu_start_ns = ran.start_ns;
    call.gpu_end_ns = ran.start_ns;
    call.gpu_name = ran.name;
    call.sized_by_gpu = call.what.bytes == 0;
  }
  call.has_partner = true;
  if (ran.end_ns > call.gpu_end_ns) {
    call.gpu_busy_ns += ran.end_ns - std::max(ran.start_ns, call.gpu_end_ns);
    call.gpu_end_ns = ran.end_ns;
  }
  if (call.what.stream == trace::unknown_stream) call.what.stream = ran.stream;
  if (call.what.kind != event_kind::copy || ran.kind != event_kind::gpu_copy) return;

  activity.has_partner = true;
  if (call.sized_by_gpu) call.what.bytes += ran.bytes;
  if (call.what.memory == trace::memory_kind::unknown) call.what.memory = ran.memory;
  if (ran.memory == trace::memory_kind::unknown) activity.what.memory = call.what.memory;
  if (call.what.direction == trace::copy_direction::unknown) call.what.direction = ran.direction;
}

}  // namespace

lookahead::lookahead(std::uint64_t expected_events)
    : slots_(std::bit_ceil(std::clamp<std::uint64_t>(expected_events, 256, longest_window))),
      mask_(slots_.size() - 1),
      slot_by_correlation_(slots_.size() * correlations_per_slot) {}

void lookahead::push(const trace::event& next) {
  const std::size_t slot = pushed_++ & mask_;
  joined_event& added = slots_[slot] = {next};
  if (next.kind == event_kind::gpu_kernel) kernels_.add(next.start_ns, next.end_ns);
  if (next.kind == event_kind::gpu_fault) faults_.add(next.start_ns, next.end_ns);
  if (is_gpu_work(next.kind)) any_work_.add(next.start_ns, next.end_ns);
  if (next.correlation == 0) return;

  std::uint32_t& entry = slot_by_correlation_[next.correlation & (slot_by_correlation_.size() - 1)];
  joined_event& earlier = slots_[entry];
  const bool matches = entry != slot && earlier.what.correlation == next.correlation;
  if (starts_activity(next.kind)) {
    if (matches && is_gpu_work(earlier.what.kind)) join_halves(added, earlier);
    entry = static_cast<std::uint32_t>(slot);
  } else if (is_gpu_work(next.kind)) {
    if (matches && starts_activity(earlier.what.kind)) {
      join_halves(earlier, added);
    } else {
      // Two clocks never agree exactly, so its call may be about to come.
      entry = static_cast<std::uint32_t>(slot);
    }
  }
}

void lookahead::pop() {
  const std::int64_t time = (*this)[0].what.start_ns;
  ++popped_;
  kernels_.forget_before(time);
  any_work_.forget_before(time);
  faults_.forget_before(time);
}

}  // namespace headrace::analysis
