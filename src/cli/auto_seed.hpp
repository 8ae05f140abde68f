#pragma once

#include <string>
#include <vector>

#include "analysis/job/job.hpp"

namespace headrace::cli {

/// Has a command that was just recorded count as an earlier run for `run --auto`.
void seed_auto(const analysis::job& recorded, const std::vector<std::string>& command);

}  // namespace headrace::cli
