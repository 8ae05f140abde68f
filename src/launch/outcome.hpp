#pragma once

#include <string>

#include "os/process.hpp"

namespace headrace::launch {

/// The program's exit status, to return from the command. If a signal ended it, that ends us too.
int pass_on(const os::process_result& result);

/// One line on why this machine cannot run CUDA programs, or nothing if it can. Starts the driver
/// in this process, which takes 100 ms or more.
std::string missing_driver_or_gpu();

}  // namespace headrace::launch
