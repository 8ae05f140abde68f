#pragma once

// What `run` says when the program has ended. The lines have no prefix and no newline.

#include <string>
#include <vector>

#include "control/counters.hpp"
#include "policy/settings.hpp"

namespace headrace::launch {

/// Why `run` could do nothing, or less than it was asked to.
std::vector<std::string> warning_lines(const control::counters& done,
                                       const policy::settings& chosen);

/// What it did; nothing if the program never got CUDA started.
std::vector<std::string> summary_lines(const control::counters& done,
                                       const policy::settings& chosen);

}  // namespace headrace::launch
