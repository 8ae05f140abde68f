#include "analysis/advice/start_gains.hpp"

#include <algorithm>

#include "analysis/analyze.hpp"
#include "analysis/phrases.hpp"

namespace headrace::analysis {
namespace {

using policy::least_head_start_seconds;

// Each hardware queue is set up with the context and torn down at exit. Both savings are scaled
// by how this context's time compares with the profile's.
void predict_connections(const watched_start& watched, finding& found, start_settings& start) {
  const auto& [given, safety, sums, times] = watched;
  const machine::profile& costs = given.costs;
  if (costs.context_seconds <= 0) return;
  double scale = times.context / costs.context_seconds;
  // Time beyond a measured machine's went into something else, such as loading modules eagerly.
  if (costs.measured) scale = std::min<double>(scale, safety.used_devices());
  scale *= share_saved_with(start.connections);
  const double at_start = scale * (costs.context_seconds - costs.one_connection_context_seconds);
  if (!matters(at_start, sums)) return;

  start.connections_seconds = at_start;
  found.measures.push_back({"connections_seconds", at_start});
  found.evidence.push_back(fmt::format(
      "It uses {}, and a context with {} is made about {} sooner.",
      safety.used_streams() > 1 ? format_count(safety.used_streams(), "stream") : "one stream",
      start.connections > 1 ? format_count(start.connections, "hardware queue")
                            : "one hardware queue",
      format_seconds(at_start)));
  const double at_exit = scale * (costs.exit_seconds - costs.one_connection_exit_seconds);
  if (at_exit >= floor_seconds) start.exit_seconds = at_exit;
}

double predict_warm_start(const watched_start& watched, finding& found, start_settings& start) {
  const auto& [given, safety, sums, times] = watched;
  const double host_work = times.before;
  found.measures.push_back({"host_work_before_seconds", host_work});
  const double context = times.context - start.connections_seconds;
  const double hidden = std::min(times.init + context, host_work);
  const double likely = std::min(times.init + context - hidden, std::min(context, times.between));
  const auto is_worth_it = [&](double seconds) {
    return seconds >= least_head_start_seconds && matters(seconds, sums);
  };
  if (times.in_background || !(is_worth_it(hidden) || is_worth_it(likely))) return 0;
  found.evidence.push_back(
      fmt::format("The {} of host work before the first CUDA call could hide {} of start-up.",
                  format_seconds(host_work), format_seconds(hidden)));
  if (is_worth_it(likely)) {
    found.evidence.push_back(fmt::format(
        "The {} between that call and the context may hide up to {} more, which is not counted.",
        format_seconds(times.between), format_seconds(likely)));
  }
  found.measures.push_back({"warm_start_seconds", hidden});
  if (const char* obstacle = safety.warm_start_obstacle(); obstacle != nullptr) {
    found.evidence.push_back(fmt::format("--warm-start does not suit it: {}.", obstacle));
  }
  if (start.warm_start) start.warm_start_seconds = hidden;
  return hidden;
}

// A process that holds the driver starts before the program is loaded, which no warm start can.
void predict_holding(const watched_start& watched, finding& found, start_settings& start) {
  const auto& [given, safety, sums, times] = watched;
  const trace::process_facts& process = *given.recorded.process;
  if (!given.replay.applies() || policy::holdable_seconds(times.init) == 0 ||
      process.visible_devices > safety.used_devices()) {
    return;
  }
  start.holdable_seconds = std::clamp(times.init + times.context - start.seconds_saved(), 0.0,
                                      policy::holdable_seconds(times.init));
  const double head_start =
      to_seconds(process.loading_ns) + (start.warm_start_seconds > 0 ? 0 : times.before);
  const double held = std::min(start.holdable_seconds, head_start);
  if (!policy::is_worth_holding(held) || !matters(held, sums)) return;
  start.hold_driver_seconds = held;
  found.measures.push_back({"hold_driver_seconds", held});
  found.evidence.push_back(
      fmt::format("Another process could start the driver during the {} in which this one {}.",
                  format_seconds(head_start),
                  start.warm_start_seconds > 0 ? "is loaded" : "is loaded and gets ready"));
}

void note_times(const watched_start& watched, policy::habits& seen) {
  const auto in_ns = [](double seconds) {
    return static_cast<std::uint64_t>(1e9 * std::max(seconds, 0.0));
  };
  const start_times& times = watched.times;
  const bool can_warm = watched.safety.warm_start_obstacle() == nullptr;
  seen.host_work_ns = times.in_background ? 0 : in_ns(times.before + times.between);
  seen.init_ns = in_ns(times.init);
  seen.head_start_ns =
      in_ns(to_seconds(watched.given.recorded.process->loading_ns) + (can_warm ? 0 : times.before));
}

}  // namespace

double predict_start_gains(const watched_start& watched, finding& found, start_settings& start) {
  note_times(watched, start.habits);
  // Each flag gains from what those before it have left.
  predict_connections(watched, found, start);
  const double by_warming = predict_warm_start(watched, found, start);
  predict_holding(watched, found, start);
  if (start.warm_start && watched.given.replay.applies() && !watched.times.in_background) {
    start.standby_seconds = watched.times.init + watched.times.context - start.seconds_saved();
  }
  found.seconds_saved_by_run = start.seconds_saved();
  found.seconds_saved = std::max(start.seconds_saved(), start.connections_seconds + by_warming);
  return by_warming;
}

}  // namespace headrace::analysis
