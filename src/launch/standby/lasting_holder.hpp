#pragma once

#include <chrono>

#include "launch/standby/places.hpp"

namespace headrace::launch {

/// Keeps the driver started on the visible GPUs for that long from now, in a process that every
/// run shares. See Note [Holding the driver].
void keep_driver_started(const standby_folder& folder, std::chrono::seconds idle);

}  // namespace headrace::launch
