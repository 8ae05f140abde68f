#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "policy/advice.hpp"
#include "policy/habits.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// Wall time by what the process was doing. The parts add up to `totals::wall_seconds`.
struct time_split {
  double startup = 0;
  double allocation = 0;
  double pinning = 0;
  double copies = 0;
  double kernel_wait = 0;  ///< also where a free or a copy did the waiting
  double other_calls = 0;  ///< launches, tear-down, and calls that may have been waits
  double outside_cuda = 0;

  static constexpr std::array parts{&time_split::startup,     &time_split::allocation,
                                    &time_split::pinning,     &time_split::copies,
                                    &time_split::kernel_wait, &time_split::other_calls,
                                    &time_split::outside_cuda};
};

struct totals {
  double wall_seconds = 0;
  /// False where the source lacks the process's length, and the traced work stands in for it.
  bool wall_known = false;
  time_split split;
  /// The driver's teardown, which follows the trace and `wall_seconds`. From the machine's profile.
  double exit_seconds = 0;
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  std::uint64_t uploads = 0;
  std::uint64_t downloads = 0;
  std::uint64_t kernels = 0;
  std::uint64_t events = 0;
  double gpu_kernel_seconds = 0;
  double gpu_copy_seconds = 0;
  bool has_memory_activity = false;  ///< a copy, fill, migration or page fault on the GPU's side

  [[nodiscard]] double with_exit_seconds() const { return wall_seconds + exit_seconds; }
};

/// One function's calls. `total_seconds` is start-up, waiting and the calls' own cost together.
struct call_cost {
  std::string name;
  trace::event_kind kind = trace::event_kind::other_call;
  std::uint64_t count = 0;
  double total_seconds = 0;
  double startup_seconds = 0;
  double waiting_seconds = 0;  ///< for earlier GPU work
  double max_seconds = 0;

  [[nodiscard]] double own_seconds() const {
    return total_seconds - startup_seconds - waiting_seconds;
  }
};

/// A place in the user's code. `file` is empty without debug information, and `function` too
/// without symbols.
struct site {
  trace::frame where;
  std::uint64_t calls = 0;
  double seconds = 0;
  std::string through;           ///< the Python library's function that was called there, if any
  std::string source;            ///< the line itself, where a report has found its file
  bool source_is_newer = false;  ///< than what was recorded, so that the line may have moved
};

/// The part of a finding that lies in one of the program's named ranges.
struct range_share {
  std::string name;
  double seconds = 0;
};

/// A stretch of time on the events' clock.
struct span {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// A figure behind a finding, for scripts. The name ends in its unit: "first_call_seconds".
struct measure {
  std::string name;
  double value = 0;
};

struct finding {
  std::string id;     ///< "pageable-copy"
  std::string title;  ///< "Pageable copies"
  double seconds_lost = 0;
  /// With the best fix; empty when unknown. Never more than `seconds_lost`.
  std::optional<double> seconds_saved;
  /// The part of that which `run`, with `result::advised`, delivers. The rest needs a change to
  /// the code or the machine.
  double seconds_saved_by_run = 0;
  bool suspected = false;             ///< the trace suggests it, but cannot prove it
  bool cost_unknown = false;          ///< `seconds_lost` is no measure of it, so it is never minor
  std::vector<std::string> evidence;  ///< sentences
  std::vector<std::string> assumptions;  ///< join the result's, unless this finding is minor
  std::vector<measure> measures;
  std::vector<site> sites;          ///< costliest first, five at most
  std::vector<range_share> ranges;  ///< costliest first, three at most
  std::vector<span> spans;          ///< in order; near ones are joined to stay under a thousand
  std::string fix;                  ///< a sentence or two
};

/// The order of a report: the largest saving first, and then the largest loss.
inline bool ranks_before(const finding& left, const finding& right) {
  return std::tuple(right.seconds_saved.value_or(0), right.seconds_lost,
                    std::string_view(left.id)) <
         std::tuple(left.seconds_saved.value_or(0), left.seconds_lost, std::string_view(right.id));
}

/// The most that was held at once between this sample's time and the next one's.
struct memory_sample {
  std::int64_t time_ns = 0;
  std::uint64_t device_bytes = 0;
  std::uint64_t pinned_bytes = 0;
  std::uint64_t managed_bytes = 0;
};

/// The start-up flags that are safe for a process. One that gains nothing here stays out of its
/// advice, but another process of the same job may want it.
struct start_settings {
  std::optional<policy::warm_start_target> warm_start;  ///< empty if unsafe
  int connections = 0;  ///< the fewest that are safe; 0 to leave them alone
  /// Where the process began on its machine's clock, if that is known.
  std::optional<double> began_seconds;
  double holdable_seconds = 0;  ///< what `--hold-driver` would gain with any head start

  double hold_driver_seconds = 0;  ///< these three are what the advised flags gain
  double warm_start_seconds = 0;
  double connections_seconds = 0;
  double exit_seconds = 0;        ///< what fewer connections gain in teardown; in no finding
  double quick_exit_seconds = 0;  ///< what quick exit gains at exit
  /// What `--standby` gains beyond all these, once a process is waiting; 0 if none could wait.
  double standby_seconds = 0;

  policy::habits habits;    ///< what `run --auto` would have noted
  std::string program_key;  ///< and under what

  [[nodiscard]] double seconds_saved_at_exit() const { return exit_seconds + quick_exit_seconds; }

  [[nodiscard]] double seconds_saved() const {
    return hold_driver_seconds + warm_start_seconds + connections_seconds;
  }
};

/// The calls that `run` would not leave to the driver, named as in its own summary.
struct calls_taken_over {
  std::uint64_t device_reuses = 0;
  std::uint64_t pinned_reuses = 0;
  std::uint64_t fast_pins = 0;
  std::uint64_t staged_copies = 0;
};

/// What `--pool` would do for a process.
struct pool_outlook {
  double seconds = 0;  ///< its gain beyond that of `run` without it
  /// Much of that is the time for which frees waited for the work of other threads.
  bool ends_waits_for_others = false;
  /// A free is the only wait for a download, so the flag would change the results.
  bool needs_waiting_free = false;
  std::optional<site> waiting_free;  ///< where that free is, if the trace says
};

/// How a process was started.
struct command_line {
  std::vector<std::string> words;
  std::optional<int> left_out;  ///< how many arguments followed these; unset if that is unknown
};

/// Strings in here can hold names from the trace: treat them all as someone else's text.
struct result {
  analysis::totals totals;
  std::optional<trace::window_kind> window;  ///< set if this is about a part of the run
  command_line command;
  span bounds;                    ///< the process's life, on the events' clock
  std::vector<finding> findings;  ///< largest saving first; empty for "nothing worth fixing"
  std::vector<finding> minor;     ///< under the floor: one summary line for them all
  /// Answers that are not faults: "Copies are under 1% of the run, so pinning cannot help."
  std::vector<std::string> notes;
  std::vector<trace::gap> not_checked;
  std::vector<std::string> assumptions;
  std::vector<call_cost> calls;       ///< costliest first
  std::vector<memory_sample> memory;  ///< a few thousand at most; empty without sizes

  /// False where `run` would only pass through, as on a driver before CUDA 12.
  bool run_applies = true;
  policy::advice advised;           ///< what is safe here, and gains something
  double seconds_saved_by_run = 0;  ///< in all: also on work that is no fault, and at exit
  bool run_gain_unknown = false;    ///< `run` may gain more, on work whose details the trace lacks
  calls_taken_over taken_over;
  start_settings start;
  double seconds_saved_by_host_copies = 0;  ///< a part of `seconds_saved_by_run`
  pool_outlook pool;

  /// In all, with `--standby`; 0 if that would add nothing.
  [[nodiscard]] double seconds_saved_by_standby() const {
    return start.standby_seconds > 0 ? seconds_saved_by_run + start.standby_seconds : 0;
  }
};

}  // namespace headrace::analysis
