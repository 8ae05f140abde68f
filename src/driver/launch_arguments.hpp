#pragma once

#include <optional>
#include <vector>

#include "driver/abi.hpp"

namespace headrace::driver {

/// Every aligned word of a launch's `kernelParams` and `extra`. Arguments have no types here, and a
/// pointer can be inside a struct. Nothing if they cannot be read: drivers before CUDA 12.4 do not
/// tell the sizes of a kernel's parameters.
std::optional<std::vector<CUdeviceptr>> argument_words(CUfunction kernel, void** arguments,
                                                       void** extra = nullptr);

}  // namespace headrace::driver
