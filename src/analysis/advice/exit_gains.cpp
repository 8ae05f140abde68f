#include "analysis/advice/exit_gains.hpp"

#include <algorithm>
#include <bit>

#include "analysis/analyze.hpp"
#include "policy/quick_exit.hpp"

namespace headrace::analysis {
namespace {

// Other processes are taken to hold nothing, and the compute mode to be the default.
bool would_exit_quickly(const analysis_input& given, const result& out) {
  if (given.replay.has_failed_work()) return false;
  const std::uint64_t total = given.replay.host().gpu_bytes;
  const std::uint64_t held = out.memory.empty() ? 0 : out.memory.back().device_bytes;
  return !policy::quick_exit_obstacle({.total_bytes = total,
                                       .free_bytes = total - std::min(held, total),
                                       .held_bytes = held,
                                       .integrated = given.shares_memory});
}

// A profile from before quick exit lacks this, and the typical share stands in.
double share_left_by_quick_exit(const machine::profile& own) {
  const machine::profile& costs = own.quick_exit_seconds > 0 ? own : machine::typical_profile();
  return std::min(costs.quick_exit_seconds / costs.exit_seconds, 1.0);
}

}  // namespace

void predict_exit(const analysis_input& given, result& out) {
  if (given.recorded.window) return;
  const double teardown = given.costs.exit_seconds * std::popcount(out.start.habits.devices);
  double by_program = 0;
  for (const call_cost& call : out.calls) {
    if (call.kind == trace::event_kind::context_destroy) by_program += call.own_seconds();
  }
  const double left = std::max(teardown - by_program, 0.0);
  out.totals.exit_seconds = left;

  // Queues end with their context. So where the program destroys that, fewer connections gain in
  // its call, and a quick exit has none to stop.
  const double narrower_call = std::min(out.start.exit_seconds, by_program);
  double narrower_exit = std::min(out.start.exit_seconds - narrower_call, left);
  if (left > 0 && would_exit_quickly(given, out)) {
    const double stopping = teardown * share_left_by_quick_exit(given.costs);
    const double gain = left - std::max(stopping - by_program, 0.0);
    if (gain >= floor_seconds) out.start.quick_exit_seconds = gain;
    // Fewer connections shorten the same teardown.
    narrower_exit *= 1 - out.start.quick_exit_seconds / left;
    if (out.start.warm_start) {
      out.start.standby_seconds += left - out.start.quick_exit_seconds - narrower_exit;
    }
  }
  out.start.exit_seconds = narrower_call + narrower_exit;
  out.seconds_saved_by_run += out.start.seconds_saved_at_exit();
}

}  // namespace headrace::analysis
