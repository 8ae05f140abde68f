#include "analysis/advice/run_replay.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "os/units.hpp"
#include "policy/host_copies.hpp"
#include "policy/thresholds.hpp"

namespace headrace::analysis {

using trace::event_kind;

run_replay::run_replay(const trace::recording& recorded, const machine::profile& costs)
    : recorded_(recorded),
      costs_(costs),
      host_(machine_of(recorded, costs)),
      cache_(host_, costs, recorded.shows.addresses && recorded.shows.allocation_sizes),
      arrays_(host_, costs, false) {}

void run_replay::play(step& current) {
  const trace::event& what = current.what;
  if (current.is_wait() && what.has(trace::flag::failed)) failed_work_ = true;
  if (!applies() ||
      what.has(trace::flag::failed | trace::flag::null_pointer | trace::flag::captured)) {
    return;
  }
  follow_contexts(current);
  if (trace::is_call(what.kind)) follow_backlog(current);
  if (current.is(event_kind::allocate)) {
    current.saved_by_run = allocate(current);
  } else if (current.is(event_kind::release)) {
    current.saved_by_run = release(current);
  } else if (current.is(event_kind::host_register)) {
    current.saved_by_run = registration(current);
  } else if (current.is_transfer && what.memory == trace::memory_kind::pageable) {
    current.saved_by_run = copy(current);
  } else if (is_about_plain_array(current)) {
    current.saved_by_run = array_call(current);
  } else if (current.is(event_kind::host_copy)) {
    current.saved_by_run = host_copy(current);
  }
  if (trace::is_call(what.kind) && !current.is_wait() && what.end_ns > latest_call_.end_ns) {
    latest_call_ = what;
  }
}

bool run_replay::is_beside_another_thread(const step& call) const {
  return latest_call_.thread != call.what.thread && latest_call_.end_ns > call.what.start_ns;
}

void run_replay::follow_contexts(const step& current) {
  const auto named = [&](const char* part) {
    return recorded_.names[current.what.name].find(part) != std::string::npos;
  };
  if (current.is(event_kind::other_call)) {
    peer_access_ = peer_access_ || named("EnablePeerAccess");
  } else if (current.is(event_kind::context_create) && named("CtxCreate")) {
    ++own_contexts_;
  } else if (current.is(event_kind::context_destroy)) {
    if (named("CtxDestroy") && own_contexts_ > 0) --own_contexts_;
    failed_work_ = false;
    cache_.drop_kept();
    arrays_.drop_kept();
  } else if (recorded_.shows.startup_calls
                 ? current.is(event_kind::context_create)
                 : current.is(event_kind::gpu_kernel) && own_contexts_ == 0) {
    // Other profilers show a context only by the work that runs in it.
    primary_contexts_.insert(current.what.device);
  }
}

void run_replay::follow_backlog(const step& call) {
  if (call.waited() > 0) {
    hidden_seconds_ = 0;
  } else if (call.what.start_ns >= backlog_.end_ns()) {
    regained_seconds_ += std::exchange(hidden_seconds_, 0);
  }
  backlog_.see(call);
}

double run_replay::unhidden_seconds(const step& allocation) {
  const trace::event& what = allocation.what;
  const double behind = to_seconds(backlog_.end_ns() - what.start_ns);
  const double hidden =
      behind > 0 ? allocation.untraced() * behind / std::max(behind, to_seconds(what.duration_ns()))
                 : 0;
  hidden_seconds_ += hidden;
  return allocation.untraced() - hidden + std::exchange(regained_seconds_, 0);
}

bool run_replay::may_hide_peer_access() const {
  return !peer_access_ && recorded_.devices.size() > 1 && sharing().several_contexts;
}

// A call that was slower than an assumed machine's would have a slower replacement as well.
double run_replay::saving(double measured, double expected, double replacement) const {
  if (!costs_.measured && expected > 0) replacement *= std::max(measured / expected, 1.0);
  return std::max(measured - replacement, 0.0);
}

std::uint64_t run_replay::size_of(const step& allocation) const {
  // A damaged trace can hold any number, and sums of these must not overflow.
  constexpr std::uint64_t largest_gib = 4096;
  if (recorded_.shows.allocation_sizes) return std::min(allocation.what.bytes, largest_gib * gib);
  // Pinning takes time in proportion to size, so the time tells the size. Any other block is taken
  // for a middling one.
  const double per_gib = costs_.driver_pin.seconds_for(gib);
  if (!allocation.pins() || per_gib <= 0) return 16 * mib;
  return static_cast<std::uint64_t>(std::min<double>(allocation.own / per_gib, largest_gib) * gib);
}

double run_replay::allocate(const step& call) {
  if (call.what.memory == trace::memory_kind::managed || call.what.has(trace::flag::special))
    return 0;
  cache_replay::block asked{
      .kind = call.pins() ? policy::block_kind::pinned : policy::block_kind::device,
      .bytes = size_of(call)};
  // An exported block is never kept, and the trace does not say which ones were.
  const bool exports = recorded_.process && recorded_.process->shared_memory;
  double saved = 0;
  if (const auto kept = exports ? std::nullopt : cache_.take(call, asked)) {
    ++(call.pins() ? taken_over_.pinned_reuses : taken_over_.device_reuses);
    saved = saved_by_reuse(call, *kept);
  } else if (call.pins() && policy::can_pin_fast(host_.gpu) &&
             policy::pins_fast(costs_, asked.bytes) &&
             cache_.fast_pinned_bytes() + asked.bytes <=
                 policy::default_pin_budget(host_.host_bytes)) {
    asked.fast_pinned = true;
    ++taken_over_.fast_pins;
    saved = saving(call.own, costs_.driver_pin.seconds_for(asked.bytes),
                   costs_.fast_pin.seconds_for(asked.bytes));
    if (call.reuse.found) saved += saved_by_fast_unpin(asked.bytes, call.reuse.release_seconds);
  }
  cache_.hand_out(call, asked);
  return saved;
}

double run_replay::saved_by_reuse(const step& allocation, const cache_replay::block& kept) {
  const machine::curve& zeroing = allocation.pins() ? costs_.host_zeroing : costs_.device_zeroing;
  // Beside zeroing, the cache makes a handful of cheap driver calls. They cost about as much as a
  // small block does, for which the driver needs no system call either.
  const double checks = costs_.device_alloc.seconds_for(4 * kib);
  double replaced = unhidden_seconds(allocation) + kept.release_seconds;
  if (allocation.pins() && costs_.measured) {
    // The cost of pinning follows from the size, so any excess belongs to the recorded run alone.
    const std::uint64_t pinned = std::max(kept.bytes, machine::driver_page_bytes);
    replaced = std::min(
        replaced, costs_.driver_pin.seconds_for(pinned) + costs_.driver_unpin.seconds_for(pinned));
  }
  // Between a program's other work, a device block's wait, zeroing and event take no less. Beside
  // another thread's calls, each of them also queues for the driver's lock.
  const double least = allocation.pins() ? 0 : is_beside_another_thread(allocation) ? 60e-6 : 30e-6;
  const double cost = std::max(zeroing.seconds_for(kept.bytes) + checks, least);
  return std::max(replaced - cost, 0.0);
}

double run_replay::release(const step& call) {
  const auto freed = cache_.release(call, sharing());
  return freed && freed->fast_pinned ? saved_by_fast_unpin(freed->bytes, call.own) : 0;
}

// Most of such a call is page faults, which fast pinning shares out as it does for its own blocks.
double run_replay::registration(const step& call) const {
  const std::uint64_t bytes = size_of(call);
  if (!call.what.has(trace::flag::untouched) || bytes < policy::smallest_touched_registration ||
      host_.cores < 2 || !policy::can_pin_fast(host_.gpu) || !policy::pins_fast(costs_, bytes)) {
    return 0;
  }
  return saving(call.own, costs_.driver_pin.seconds_for(bytes), costs_.fast_pin.seconds_for(bytes));
}

bool run_replay::is_about_plain_array(const step& call) const {
  return call.subject.of == trace::call_subject::thing::array &&
         recorded_.names[call.what.name].find("Mipmapped") == std::string::npos;
}

double run_replay::array_call(const step& call) {
  if (call.subject.does != trace::call_subject::action::creates) {
    arrays_.release(call, sharing());
    return 0;
  }
  // One of unknown size is taken for a middling one.
  cache_replay::block asked{.bytes = call.what.bytes > 0 ? std::min(call.what.bytes, 64 * gib)
                                                         : 16 * mib};
  const auto kept =
      asked.bytes >= machine::driver_page_bytes ? arrays_.take(call, asked) : std::nullopt;
  arrays_.hand_out(call, asked);
  if (!kept) return 0;
  ++taken_over_.device_reuses;
  return saved_by_reuse(call, *kept);
}

double run_replay::saved_by_fast_unpin(std::uint64_t bytes, double measured) const {
  return saving(measured, costs_.driver_unpin.seconds_for(bytes),
                costs_.fast_unpin.seconds_for(bytes));
}

double run_replay::copy(const step& transfer) {
  const std::uint64_t bytes = transfer.what.bytes;
  const bool up = transfer.what.direction == trace::copy_direction::upload;
  const machine::direction way = up ? machine::direction::upload : machine::direction::download;
  const double gain = policy::staging_gain(costs_, way, bytes, host_.cores);
  if (gain <= 0 || transfer.what.has(trace::flag::busy_host) ||
      !policy::can_stage_copies(host_.gpu) ||
      (up && transfer.what.has(trace::flag::async) &&
       !policy::async_upload_may_block(bytes, [&] { return transfer.waited() == 0; }))) {
    return 0;
  }
  ++taken_over_.staged_copies;

  // Parts are lent in rotation, so each copy pins new ones until there are no more.
  const std::uint64_t new_parts = std::min(divide_up(bytes, policy::staging_part_bytes),
                                           policy::most_staging_parts - staging_parts_);
  staging_parts_ += new_parts;
  double plain = (up ? costs_.upload : costs_.download).pageable.seconds_for(bytes);
  double staged = plain - gain;
  if (transfer.what.has(trace::flag::untouched)) {
    plain = std::max(plain, costs_.pageable_untouched_download.seconds_for(bytes));
    staged = std::max(staged, policy::untouched_staged_seconds(costs_, bytes, host_.cores));
  }
  return saving(transfer.transfer_seconds(), plain, staged) -
         static_cast<double>(new_parts) * policy::staging_part_setup_seconds;
}

double run_replay::host_copy(const step& call) {
  if (call.what.end_ns < backlog_.end_ns()) return 0;
  const double gain =
      policy::host_call_gain(policy::host_call_named(recorded_.names[call.what.name]),
                             call.what.bytes, call.own, host_.cores);
  host_copy_seconds_ += gain;
  return gain;
}

}  // namespace headrace::analysis
