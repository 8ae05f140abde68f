#pragma once

#include <string>
#include <vector>

#include "compare/statistics.hpp"
#include "compare/verdict.hpp"
#include "os/process.hpp"

namespace headrace::compare {

/// Seconds inside driver calls, from a run that was instrumented for this and not otherwise timed.
struct phase_times {
  double startup = 0;
  double allocation = 0;
  double copies = 0;
};

/// The runs of the plain program, or those under `run`.
struct side {
  std::vector<os::process_result> timed;
  std::vector<phase_times> phases;
  std::vector<os::process_result> extra;  ///< untimed, to tell a difference from chance
};

/// One field of each run, as a number.
template <class Run, class Field>
std::vector<double> each_of(const std::vector<Run>& runs, Field Run::* field) {
  std::vector<double> values;
  values.reserve(runs.size());
  for (const Run& run : runs) values.push_back(static_cast<double>(run.*field));
  return values;
}

/// One thing that should be the same on both sides.
struct check {
  enum class subject { exit_status, standard_output, standard_error, file };
  subject what;
  verdict found;
  std::string path;  ///< of a file
};

struct comparison {
  std::string plain_command;
  std::string run_command;  ///< both as they would be typed
  side plain;
  side accelerated;
  std::vector<check> checks;
  std::vector<std::string> warnings;
  bool on_standby = false;  ///< the program was not our child, so only its wall time is known

  [[nodiscard]] speedup gain() const;

  /// An exit status alone verifies nothing: some output or file must have been compared too.
  [[nodiscard]] outcome results() const;

  /// Whether something changed only under `run`, and is neither a difference nor excused.
  [[nodiscard]] bool is_suspicious() const;

  /// Whether more runs could change `results`.
  [[nodiscard]] bool needs_more_runs() const;
};

/// "exit status 3", "signal 11".
std::string describe_ending(const os::process_result& ended);

verdict compare_endings(const side& plain, const side& accelerated);

}  // namespace headrace::compare
