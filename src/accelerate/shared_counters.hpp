#pragma once

#include "accelerate/counters.hpp"
#include "os/file_descriptor.hpp"
#include "os/process.hpp"

namespace headrace::accelerate {

/// The command's side: owns one set of counters, starting at zero.
class shared_counters {
 public:
  explicit shared_counters(bool time_phases = false);
  ~shared_counters();
  shared_counters(const shared_counters&) = delete;
  shared_counters& operator=(const shared_counters&) = delete;

  /// Has the processes that are started with these options count here.
  void attach(os::process_options& process) const;

  const counters& operator*() const { return *counters_; }
  const counters* operator->() const { return counters_; }

 private:
  os::file_descriptor file_;
  counters* counters_ = nullptr;
};

}  // namespace headrace::accelerate
