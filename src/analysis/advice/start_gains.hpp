#pragma once

#include "analysis/advice/start_safety.hpp"
#include "analysis/findings/detector.hpp"

namespace headrace::analysis {

/// The parts of a process's start, in their order, in seconds.
struct start_times {
  double before = 0;  ///< host work before the first CUDA call
  double init = 0;
  double between = 0;  ///< host work, as when a program counts its GPUs and then reads its input
  double context = 0;
  bool in_background = false;  ///< the program warms CUDA up itself
};

struct watched_start {
  const analysis_input& given;
  const start_safety& safety;
  const totals& sums;
  start_times times;
};

/// Adds what `run`'s start-up flags gain to the finding, with its evidence, and to `start`,
/// which holds the safe settings. Returns what starting CUDA early could hide, by the flag or in
/// the code.
double predict_start_gains(const watched_start& watched, finding& found, start_settings& start);

}  // namespace headrace::analysis
