#pragma once

#include "analysis/findings/table.hpp"

namespace headrace::analysis {

/// Says what a result rests on and leaves open: adds to `not_checked`, `assumptions` and `notes`.
void add_caveats(const analysis_input& given, std::span<const finding_kind> kinds, result& out);

}  // namespace headrace::analysis
