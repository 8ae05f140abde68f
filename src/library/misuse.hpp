#pragma once

#include <headrace/memory_error.hpp>

#include "library/heap/block.hpp"

// The errors that both pools give.
namespace headrace::library {

/// Throws if `bytes` is too large to be a real size, and so to round up safely.
void require_addressable(const char* pool, std::size_t bytes);

/// Why `address` is not a live block. `around` is the live block that contains it, if any.
misuse_error not_live_error(const char* pool, const char* action, std::uint64_t address,
                            bool in_pool, const heap::block* around);

}  // namespace headrace::library
