#pragma once

#include "analysis/findings/detector.hpp"

namespace headrace::analysis {

/// A trace ends before the driver's teardown, so that comes from the profile. Adds it to the
/// totals, and what `run` gains on it to `start`. Call once the findings have concluded.
void predict_exit(const analysis_input& given, result& out);

}  // namespace headrace::analysis
