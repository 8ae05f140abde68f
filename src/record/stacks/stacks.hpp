#pragma once

#include <cstdint>

namespace headrace::record {

/// The number of the calling thread's stack in the trace, which gets a record for a new one.
/// 0 if there is none, or there are too many.
std::uint32_t current_stack();

}  // namespace headrace::record
