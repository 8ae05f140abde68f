#pragma once

// Tells the program that will use CUDA from the shells and launchers that start it.

#include <string_view>

namespace headrace::accelerate {

/// Whether this process's executable holds GPU code, or was linked to the runtime or the driver.
bool executable_uses_cuda();

/// Whether this process was started by that name, or its executable has it; folders aside.
bool is_program(std::string_view name);

}  // namespace headrace::accelerate
