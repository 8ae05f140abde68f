#pragma once

// Note [Looking ahead]
//
// What a call meant shows only later: its copy runs on the GPU after it, and the kernel that it
// waits for can start while it waits. So each event is held back until the window has passed over
// it. The window is far longer than the driver's queues, which bound how late activity can be.

#include <cstdint>
#include <vector>

#include "analysis/timing/intervals.hpp"
#include "trace/event.hpp"

namespace headrace::analysis {

/// An event, joined with its other half: a call with the GPU activity that it started.
struct joined_event {
  trace::event what;
  std::int64_t gpu_start_ns = 0;
  std::int64_t gpu_end_ns = 0;
  std::int64_t gpu_busy_ns = 0;
  std::uint32_t gpu_name = 0;
  bool has_partner = false;
  bool sized_by_gpu = false;
};

/// A window over events in time order. See Note [Looking ahead].
class lookahead {
 public:
  explicit lookahead(std::uint64_t expected_events);

  [[nodiscard]] bool full() const { return size() == slots_.size(); }
  [[nodiscard]] std::size_t size() const { return pushed_ - popped_; }
  /// 0 is the oldest.
  [[nodiscard]] const joined_event& operator[](std::size_t index) const {
    return slots_[(popped_ + index) & mask_];
  }

  void push(const trace::event& next);
  void pop();

  [[nodiscard]] const busy_time& kernels() const { return kernels_; }
  [[nodiscard]] const busy_time& any_work() const { return any_work_; }
  [[nodiscard]] const busy_time& faults() const { return faults_; }

 private:
  std::vector<joined_event> slots_;
  std::size_t mask_;
  std::vector<std::uint32_t> slot_by_correlation_;  // a newer call takes an older one's entry
  std::size_t pushed_ = 0;
  std::size_t popped_ = 0;
  busy_time kernels_;
  busy_time any_work_;
  busy_time faults_;
};

}  // namespace headrace::analysis
