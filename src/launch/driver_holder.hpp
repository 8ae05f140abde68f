#pragma once

// Note [Holding the driver]
//
// Most of `cuInit` is the kernel's unified-memory driver setting the GPU up, which it does for the
// first process to come, and undoes when the last one leaves. A second process that only calls
// `cuInit` therefore takes that work off the program: it overlaps the program's loading, and is
// done once for a whole script. It has no context, and shares nothing with the program.

#include <sys/types.h>

#include "os/file_descriptor.hpp"

namespace headrace::launch {

/// A child process that keeps the driver started. It ends with this object, or with this process.
class driver_holder {
 public:
  /// Returns at once. If there is no driver, or no process to be had, nothing is held.
  driver_holder();
  ~driver_holder() { release(); }
  driver_holder(const driver_holder&) = delete;
  driver_holder& operator=(const driver_holder&) = delete;

  /// Waits until the driver has let go of the GPU. Returns the CPU seconds that the child used.
  double release();

 private:
  pid_t child_ = -1;
  os::file_descriptor lifeline_;
};

}  // namespace headrace::launch
