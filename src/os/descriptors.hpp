#pragma once

#include <string>
#include <vector>

namespace headrace::os {

/// This process's; none without /proc.
std::vector<int> open_descriptors();

/// Starts the executable at `path` in a session of its own, with all signals blocked, no
/// environment, the root as its folder and only the descriptors in `kept`. By the time this
/// returns, the child has let go of all others. No memory is copied, and no fork handler runs.
bool spawn_holding(const std::vector<int>& kept, const std::string& path, const char* name,
                   const std::string& argument);

}  // namespace headrace::os
