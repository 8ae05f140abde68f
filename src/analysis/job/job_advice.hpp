#pragma once

#include <vector>

#include "analysis/job/job.hpp"

namespace headrace::analysis {

/// Chooses the one set of flags that all the processes will get. That may deliver less or more than
/// each was promised with flags of its own, so it also corrects the savings that `merged` has
/// summed.
void advise_job(const std::vector<process>& processes, result& merged);

}  // namespace headrace::analysis
