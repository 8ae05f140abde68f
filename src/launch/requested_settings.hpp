#pragma once

#include <map>
#include <string>
#include <vector>

#include "control/counters.hpp"
#include "os/process.hpp"
#include "policy/settings.hpp"

namespace headrace::launch {

/// The settings that the user gave `run` or `compare`, as flags and as HEADRACE_* variables.
class requested_settings {
 public:
  /// Notes a flag, which wins over its variable.
  void give(const policy::setting& which, const std::string& value) {
    given_[which.variable] = value;
  }

  /// The flags over the variables. Throws `command_error` for a bad value.
  [[nodiscard]] policy::settings resolve() const;

  /// Has the program run faster. Attach a `control::shared_counters` to learn what was done.
  void accelerate(os::process_options& process) const;

  /// Runs a process that `accelerate` has prepared, and that counts in `done`. Its times include
  /// those of --hold-driver.
  [[nodiscard]] os::process_result execute(const os::process_options& process,
                                           const control::counters& done) const;

  /// Preloads the library with every technique off: a plain run whose phases can be timed.
  static void observe_only(os::process_options& process);

  /// The flags that were given, as they would be typed again.
  [[nodiscard]] std::vector<std::string> as_arguments() const;

 private:
  std::map<std::string, std::string> given_;  // by variable
};

}  // namespace headrace::launch
