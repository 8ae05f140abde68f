#pragma once

#include "driver/abi.hpp"

namespace headrace::accelerate {

/// The program has made its primary context. Tells the command whether this executable's next run
/// can be started ahead, which only a process that has loaded it can know.
void note_fitness_for_standby(CUcontext context, CUdevice device);

}  // namespace headrace::accelerate
