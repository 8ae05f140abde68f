#include "analysis/advice/start_safety.hpp"

#include <algorithm>

#include "analysis/sites.hpp"

namespace headrace::analysis {
namespace {

// Each connection adds the same time to a context, and the driver's default costs what five do.
// With more, the program starts later than it would with the variable unset.
constexpr int break_even_connections = 5;

}  // namespace

double share_saved_with(int connections) {
  return connections > 0 ? 1 - (connections - 1.0) / (break_even_connections - 1) : 0;
}

policy::advice advice_that_gains(const start_settings& start, bool prefetch) {
  return {.warm_start = start.warm_start_seconds > 0 ? start.warm_start : std::nullopt,
          .connections = start.connections_seconds > 0 ? start.connections : 0,
          .hold_driver = start.hold_driver_seconds > 0,
          .prefetch = prefetch};
}

void start_safety::see(const step& call) {
  const trace::event& what = call.what;
  // A stream that only waits still blocks its queue.
  if ((call.submits_work() || call.is(trace::event_kind::stream_order)) &&
      what.stream != trace::unknown_stream && used_streams() < break_even_connections) {
    streams_.insert(what.stream);
  }
  if (call.is(trace::event_kind::launch)) {
    launches_graphs_ = launches_graphs_ || recorded_.names[what.name] == "cuGraphLaunch";
  } else if (call.is(trace::event_kind::other_call)) {
    if (created_streams_ < break_even_connections &&
        recorded_.names[what.name].starts_with("cuStreamCreate")) {
      ++created_streams_;
    }
  } else if (call.is(trace::event_kind::context_create) && devices_.insert(what.device).second &&
             what.stack < recorded_.stacks.size()) {
    if (const trace::frame* caller = user_frame(recorded_.stacks[what.stack])) {
      starting_module_ = caller->module;
    }
  }
}

const char* start_safety::warm_start_obstacle() const {
  const trace::process_facts& process = *recorded_.process;
  if (process.forked_before_cuda) return "it forks before it uses CUDA";
  if (process.changed_cuda_settings) return "it sets CUDA_* variables before it uses CUDA";
  if (process.own_context) return "it makes its own context or sets the context's flags";
  if (process.own_profiler) return "it has a profiler of its own";
  if (devices_.size() != 1) return "it does not use exactly one GPU";
  return nullptr;
}

start_settings start_safety::safe_settings() const {
  start_settings safe{.warm_start = safe_warm_start(), .connections = fewest_connections()};
  // Ranks may be on different machines.
  if (recorded_.process->origin_ns && !recorded_.rank) {
    safe.began_seconds = to_seconds(*recorded_.process->origin_ns);
  }
  return safe;
}

std::optional<policy::warm_start_target> start_safety::safe_warm_start() const {
  if (warm_start_obstacle() != nullptr) return std::nullopt;
  policy::warm_start_target target{.device = *devices_.begin()};
  // Unasked, `run` warms only an executable that holds CUDA code itself, which python3 does not.
  if (starting_module_ != recorded_.program) {
    target.program = recorded_.program.substr(recorded_.program.rfind('/') + 1);
  }
  return target;
}

int start_safety::fewest_connections() const {
  // A graph's branches take queues of their own, whichever stream it is launched on.
  if (recorded_.process->cuda_settings.contains("CUDA_DEVICE_MAX_CONNECTIONS") ||
      launches_graphs_) {
    return 0;
  }
  // The driver does not say how it deals its queues out. Streams that work side by side are safe
  // from sharing one only if there are enough for every stream, the idle and the default included.
  const int needed = used_streams() <= 1 ? 1 : std::max(used_streams(), created_streams_ + 1);
  return needed < break_even_connections ? needed : 0;
}

}  // namespace headrace::analysis
