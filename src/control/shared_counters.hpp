#pragma once

#include "control/counters.hpp"
#include "os/process.hpp"
#include "os/shared_segment.hpp"

namespace headrace::control {

/// The command's side: owns one set of counters, starting at zero.
class shared_counters {
 public:
  explicit shared_counters(bool time_phases = false);

  /// Has the processes that are started with these options count here.
  void attach(os::process_options& process) const;

  const counters& operator*() const { return *operator->(); }
  const counters* operator->() const { return static_cast<const counters*>(memory_.data()); }

 private:
  os::shared_segment memory_{sizeof(counters)};
};

}  // namespace headrace::control
