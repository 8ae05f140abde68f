#pragma once

#include "library/heap/range.hpp"

/// Tells compute-sanitizer, through NVTX, which parts of a pool's memory are allocated, so that it
/// reports accesses to the rest. Outside the tool these functions do nothing.
namespace headrace::library::sanitizer {

/// The gap left after each block, so that an overrun does not land in the next one.
inline constexpr std::size_t red_zone = heap::alignment;

/// False also when built with a toolkit that lacks NVTX's memory extension.
bool attached();

void add_heap(const heap::range& memory);
void remove_heap(std::uint64_t start) noexcept;
void add_block(std::uint64_t start, std::size_t bytes);
void remove_block(std::uint64_t start) noexcept;

}  // namespace headrace::library::sanitizer
