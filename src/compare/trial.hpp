#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compare/comparison.hpp"
#include "launch/requested_settings.hpp"

namespace headrace::compare {

struct trial_plan {
  std::vector<std::string> program;
  launch::requested_settings settings;
  std::vector<std::string> checked_files;
  int runs = 9;        ///< timed, for each side
  int phase_runs = 3;  ///< instrumented, for each side
  int output = -1;     ///< where the first run's standard output goes; -1 is ours
  std::function<void(double)> on_progress = [](double /*share*/) {};
};

/// Warms both sides up, then runs them in turns. The first run is plain, and its output is the
/// user's to see. A signal that is sent to us ends the program, and then us.
/// Throws `command_error` if the program cannot start, or fails on a machine without a GPU.
comparison run_trial(const trial_plan& plan);

}  // namespace headrace::compare
