#pragma once

// Note [The crew]
//
// One set of helper threads for the whole process, started as needed. A sleeping thread can take
// longer to wake than a small job takes, so nothing is assigned to a helper: the caller offers
// seats and starts work at once, whoever arrives claims pieces beside it, and the caller waits
// only for those that took a seat. A job therefore also finishes if no thread can be started.

#include <cstddef>
#include <functional>

#include "os/cpus.hpp"

namespace headrace::os {

/// The use of the crew, which serves one caller at a time.
class crew_lease {
 public:
  crew_lease() noexcept;  ///< never waits: false if the crew is busy, or in a forked child
  ~crew_lease();
  crew_lease(const crew_lease&) = delete;
  crew_lease& operator=(const crew_lease&) = delete;

  explicit operator bool() const { return held_; }

  /// Calls `lead` here, while up to `helpers` threads on `cpus` call `help`. Neither may throw, and
  /// `help` must return once `lead` has.
  void run(int helpers, const cpu_mask& cpus, const std::function<void()>& lead,
           const std::function<void()>& help) const;

 private:
  bool held_;
};

/// Starts the helpers that `for_each_piece` would use now, and gives them a moment to come up. This
/// is for work that holds the lock on the memory map, as `populate` does: starting a thread needs
/// that lock several times, so the crew would otherwise be complete only when the work is done.
void gather_crew(std::size_t total, std::size_t piece, int threads);

/// Calls `work(offset, length)` for each `piece` of `[0, total)`, on up to `threads` threads with
/// the caller's; on the caller's alone if the crew is busy.
void for_each_piece(std::size_t total, std::size_t piece, int threads,
                    const std::function<void(std::size_t, std::size_t)>& work,
                    const cpu_mask& cpus = cpu_mask::of_this_thread());

}  // namespace headrace::os
