#pragma once

#include "analysis/findings/detector.hpp"

namespace headrace::analysis {

/// Says what a result rests on and leaves open: adds to `not_checked`, `assumptions` and `notes`.
void add_caveats(const analysis_input& given, result& out);

}  // namespace headrace::analysis
