#pragma once

// The pinned allocations that we made for the program in the driver's place.

#include <functional>
#include <optional>

#include "driver/abi.hpp"

namespace headrace::accelerate {

/// The program's pinned allocation, by the fast path or else `by_driver`.
CUresult allocate_pinned(void** pointer, std::size_t bytes, unsigned flags,
                         const std::function<CUresult()>& by_driver);

/// Its registration, with the page faults taken on several threads first where that pays.
CUresult register_memory(void* start, std::size_t bytes, unsigned flags,
                         const std::function<CUresult()>& by_driver);

/// Nothing, unless one of ours starts here and the driver still knows it.
std::optional<CUresult> free_fast_pin(CUdeviceptr address);

/// To the driver these are registered ranges, but the program must find them to be allocations.
bool is_in_fast_pin(CUdeviceptr address);

/// Unmaps those whose context is gone, as the driver does with its own.
void drop_dead_fast_pins();

}  // namespace headrace::accelerate
