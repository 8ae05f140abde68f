#pragma once

// Which freed blocks the cache keeps, and how many. See Note [The block cache].

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "machine/profile.hpp"
#include "os/units.hpp"
#include "policy/gpu_traits.hpp"

namespace headrace::policy {

enum class block_kind { device, pinned };

/// A size is worth keeping if it comes back within this time, and a block is kept for as long.
inline constexpr std::chrono::milliseconds kept_for{700};

/// No size needs to come back more often than this.
inline constexpr int most_repeats = 2;

/// How often in a row a size has come back, if it is asked for this long after the free of a block
/// that had `repeats`.
constexpr int repeats_after(int repeats, std::chrono::nanoseconds since_free) {
  return since_free < kept_for ? std::min(repeats + 1, most_repeats) : 0;
}

/// Unpinning a large block takes milliseconds, so its size must come back twice.
constexpr bool repeats_enough(block_kind kind, std::uint64_t bytes, int repeats) {
  return repeats >= (kind == block_kind::pinned && bytes > 64 * mib ? most_repeats : 1);
}

/// What lets other contexts use a block. The driver's free waits for them too, and ours does not.
struct sharing {
  bool peer_access = false;
  bool several_contexts = false;
};

enum class cache_obstacle { peer_access, several_contexts, unknown_page_layout };

/// Why keeping such a block would not be safe; nothing if it is.
constexpr std::optional<cache_obstacle> obstacle_to_keeping(block_kind kind, std::uint64_t bytes,
                                                            const gpu_traits& gpu, sharing shared) {
  if (shared.peer_access) return cache_obstacle::peer_access;
  if (kind == block_kind::pinned && shared.several_contexts)
    return cache_obstacle::several_contexts;
  // How GPUs that share the CPU's memory lay out small blocks is not known.
  if (bytes < machine::driver_page_bytes && gpu.integrated)
    return cache_obstacle::unknown_page_layout;
  return std::nullopt;
}

/// The most that is kept of a kind, given the size of the GPU's memory or of the host's.
constexpr std::uint64_t default_cache_limit(block_kind kind, std::uint64_t memory_bytes) {
  return memory_bytes / (kind == block_kind::device ? 8 : 16);
}

/// Pinned memory is the whole machine's, so it is also bounded by what the program has shown that
/// it needs: the most that it has had pinned at once, against what it still has.
constexpr std::uint64_t pinned_allowance(std::uint64_t most_live_bytes, std::uint64_t live_bytes) {
  return 64 * mib + 2 * (most_live_bytes - live_bytes);
}

/// Whether a cache that holds `kept_bytes` of this kind, and `kept_blocks` in all, can take one
/// more.
constexpr bool cache_has_room(std::uint64_t bytes, std::uint64_t kept_bytes,
                              std::uint64_t kept_blocks, std::uint64_t limit) {
  return kept_bytes + round_up(bytes, machine::driver_page_bytes) <= limit && kept_blocks < 1024;
}

}  // namespace headrace::policy
