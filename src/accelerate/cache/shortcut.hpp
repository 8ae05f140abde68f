#pragma once

#include <atomic>
#include <optional>

#include "accelerate/cache/block.hpp"

namespace headrace::accelerate {

/// Spares the ledger a small block that is made and freed again and again beside a live neighbour.
/// The driver takes 3 microseconds for that pair, so even a lock would show. The ledger has the
/// block's hole already, and learns whether it is live when it is next locked.
class shortcut {
 public:
  /// Whether a request of this size is likely to be that block, which no kept block would beat.
  [[nodiscard]] bool expects(std::size_t bytes) const {
    const std::uint64_t seen = state_.load(std::memory_order_relaxed);
    return seen != 0 && (seen & live_bit) == 0 && (seen >> 1U) % (1U << size_bits) == bytes;
  }

  /// Each is true if this is that block, and nothing else need be noted.
  bool note_made(CUdeviceptr address, std::size_t bytes) {
    std::uint64_t freed = state_of(address, bytes);
    return freed != 0 && state_.load(std::memory_order_relaxed) == freed &&
           state_.compare_exchange_strong(freed, freed | live_bit);
  }
  bool note_freed(CUdeviceptr address) {
    std::uint64_t seen = state_.load(std::memory_order_relaxed);
    return (seen & live_bit) != 0 && (seen >> (size_bits + 1)) * alignment == address &&
           state_.compare_exchange_strong(seen, seen - live_bit);
  }

  /// These two need the ledger's lock. `close` returns the block if it is live.
  void open(const block& freed) {
    block_ = freed;
    state_ = state_of(freed.address, freed.bytes);
  }
  std::optional<block> close() {
    const bool live =
        state_.load(std::memory_order_relaxed) != 0 && (state_.exchange(0) & live_bit) != 0;
    return live ? std::optional(block_) : std::nullopt;
  }

 private:
  static constexpr std::uint64_t live_bit = 1;
  static constexpr unsigned size_bits = 21;
  static constexpr std::uint64_t alignment = 512;

  // 0 for a block that does not fit.
  static constexpr std::uint64_t state_of(CUdeviceptr address, std::size_t bytes) {
    const std::uint64_t place = address / alignment;
    const bool fits =
        address % alignment == 0 && bytes >> size_bits == 0 && place >> (63 - size_bits) == 0;
    return fits ? (place << size_bits | bytes) << 1U : 0;
  }

  std::atomic<std::uint64_t> state_{0};
  block block_;
};

inline constinit shortcut repeated_small_block;

}  // namespace headrace::accelerate
