#pragma once

#include "policy/settings.hpp"

namespace headrace::accelerate {

using policy::settings;

/// This process's settings, read once, with what `--auto` adds. A bad value is reported and left at
/// its default.
const settings& current_settings();

}  // namespace headrace::accelerate
