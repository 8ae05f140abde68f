#pragma once

// What `run` says when the program has ended. The lines have no prefix and no newline.

#include <string>
#include <vector>

#include "control/counters.hpp"
#include "policy/settings.hpp"

namespace headrace::cli {

/// Why `run` could do nothing, or less than it was asked to.
std::vector<std::string> run_warnings(const control::counters& done,
                                      const policy::settings& chosen);

/// What it did; nothing if the program never got CUDA started.
std::vector<std::string> run_summary(const control::counters& done, const policy::settings& chosen);

}  // namespace headrace::cli
