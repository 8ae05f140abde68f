#pragma once

// Note [Holding launches]
//
// The driver's free and its pageable copy each keep other threads' launches waiting until they
// return, so later work never gets in front of them. Ours take several steps. A launch between two
// steps would make the next wait for it, and for ever if that kernel runs until our call has
// returned. So such a call holds back the launches that could get in its way, which is never more
// than the driver would hold.

#include <atomic>
#include <cstdint>
#include <thread>

#include "driver/abi.hpp"

namespace headrace::accelerate {

class launch_hold {
 public:
  /// Holds the context's launches that are ordered with `stream`, or all of them if that is null.
  explicit launch_hold(CUcontext context, CUstream stream = nullptr);
  ~launch_hold();
  launch_hold(const launch_hold&) = delete;
  launch_hold& operator=(const launch_hold&) = delete;

  /// Before each of the program's launches; `stream` is null if it names none. Waits only for holds
  /// that have begun, so a run of overlapping copies cannot starve it.
  static void wait_before_launch(CUstream stream) {
    if (count_.load(std::memory_order_acquire) > 0) wait_for_earlier_holds(stream);
  }

 private:
  static void wait_for_earlier_holds(CUstream stream);

  static inline constinit std::atomic<int> count_{0};
  static inline constinit launch_hold* newest_ = nullptr;  // the list is guarded by its mutex

  CUcontext context_;
  CUstream stream_;
  bool follows_legacy_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::uint64_t number_ = 0;
  launch_hold* older_ = nullptr;
};

}  // namespace headrace::accelerate
