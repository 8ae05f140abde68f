#pragma once

#include <vector>

#include "analysis/result.hpp"
#include "analysis/timing/step.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// A summary row as one step that stands for all of its calls.
struct summary_step {
  step sum;
  const trace::summary_row* row;
};

/// Divides the time of a trace's summary rows as far as totals allow, and adds it to `out`.
std::vector<summary_step> split_summary(const trace::recording& recorded, result& out);

}  // namespace headrace::analysis
