#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "policy/thresholds.hpp"
#include "transfer/pinning.hpp"

namespace headrace::transfer {

/// A context's pinned staging memory, in parts that copies borrow.
///
/// Making a part takes two steps. Its page faults are slow, so a background thread takes them.
/// Pinning it keeps the driver from every other call, so only a copy does that, which would have
/// kept the driver for longer. Parts are lent in rotation, since the device is three times slower
/// on lines that are still in a core's own cache.
class ring : public std::enable_shared_from_this<ring> {
 public:
  static constexpr std::size_t part_bytes = policy::staging_part_bytes;
  static constexpr std::size_t most_parts = policy::most_staging_parts;

  /// Some parts, for one copy.
  class lease {
   public:
    lease() = default;
    lease(lease&& other) noexcept = default;
    lease& operator=(lease&&) = delete;
    ~lease();

    [[nodiscard]] std::size_t size() const { return count_ * part_bytes; }
    [[nodiscard]] std::byte* at(std::size_t offset) const;
    explicit operator bool() const { return count_ != 0; }

   private:
    friend ring;
    std::shared_ptr<ring> from_;
    std::array<std::size_t, most_parts> parts_{};
    std::size_t count_ = 0;
  };

  explicit ring(std::optional<os::numa_node> node) : node_(node) {}

  /// Takes the page faults of the first `parts`, on these threads or on one of its own.
  void touch(std::size_t parts);
  void touch_in_background(std::size_t parts);

  [[nodiscard]] bool has_touched_parts() const;

  /// Up to `bytes`, and no more than a fair share among the copies of late. Pins in the current
  /// context what it needs. Waits while other copies have every part, as the driver would make it
  /// wait for them. Empty if the driver refuses to pin.
  lease borrow(std::size_t bytes);

  /// For each download. Once there have been a few, pins the parts that none has needed yet, all in
  /// one call. Uploads leave nothing in the caches, and gain nothing from a longer rotation.
  void widen_rotation();

  /// False once its context has been reset or destroyed.
  [[nodiscard]] bool is_alive() const;

  [[nodiscard]] const std::optional<os::numa_node>& node() const { return node_; }

 private:
  enum class state { absent, being_touched, touched, free, lent };

  // Only the thread that set `being_touched` or `lent` uses the memory's fields.
  struct part {
    state now = state::absent;
    std::uint64_t last_lent = 0;
    os::huge_mapping mapping;
    pinned_block pinned;
  };

  void touch_part(part& made);
  std::size_t fair_share();
  part* next_to_lend();

  const std::optional<os::numa_node> node_;

  mutable std::mutex mutex_;  // guards all below
  std::condition_variable returned_;
  std::array<part, most_parts> parts_;
  std::size_t parts_ordered_ = 0;  // from the background
  std::uint64_t loans_ = 0;
  std::uint64_t downloads_ = 0;
  std::size_t borrowers_ = 0;
  std::size_t most_borrowers_ = 0;
  std::chrono::steady_clock::time_point most_borrowers_seen_;
  CUdeviceptr witness_ = 0;  // a pinned part, and its buffer id
  unsigned long long witness_id_ = 0;
};

}  // namespace headrace::transfer
