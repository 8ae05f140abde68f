#pragma once

// Profiles as JSON files, one per GPU model and driver, under the user's cache folder.

#include <string>
#include <string_view>

#include "machine/profile.hpp"

namespace headrace::machine {

/// Raised only when a field changes its meaning. Readers skip fields that they do not know.
inline constexpr int profile_schema = 1;

std::string profile_to_json(const profile& costs);

/// Throws `error`, naming what is wrong.
profile profile_from_json(std::string_view text);

/// Throws `error`, naming the file and what is wrong.
profile read_profile(const std::string& path);

/// $XDG_CACHE_HOME, or ~/.cache; empty if there is neither variable.
std::string cache_folder();

/// Under headrace/ there; empty if that is.
std::string profile_path(std::string_view gpu_name, int driver_version);

/// Replaces any earlier one in a single step, and returns the path. Throws `error`.
std::string save_profile(const profile& costs);

struct found_profile {
  profile costs;        ///< `typical_profile()` unless `costs.measured`
  std::string path;     ///< where it was looked for
  std::string problem;  ///< why a file that is there was not used; else empty
};

/// The saved profile for this GPU and driver, or else the typical one. With `driver_version` 0, the
/// one for the newest driver.
found_profile find_profile(std::string_view gpu_name, int driver_version);

}  // namespace headrace::machine
