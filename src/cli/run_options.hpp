#pragma once

#include <map>
#include <string>
#include <vector>

#include "os/process.hpp"
#include "policy/settings.hpp"

namespace CLI {
class App;
}

namespace headrace::cli {

/// The flags that `run` and `compare` share, and their HEADRACE_* variables.
class run_options {
 public:
  void declare(CLI::App& options);

  /// The flags over the variables. Throws `command_error` for a bad value.
  [[nodiscard]] policy::settings resolve() const;

  /// Has the program run faster. Attach an `control::shared_counters` to learn what was done.
  void accelerate(os::process_options& process) const;

  [[nodiscard]] bool holds_driver() const { return hold_driver_; }

  /// Runs a process that `accelerate` has prepared. Its times include those of --hold-driver.
  [[nodiscard]] os::process_result launch(const os::process_options& process) const;

  /// Preloads the library with every technique off: a plain run whose phases can be timed.
  static void observe_only(os::process_options& process);

  /// The flags that were given, as they would be typed again.
  [[nodiscard]] std::vector<std::string> as_arguments() const;

 private:
  std::map<std::string, std::string> given_;  // by variable
  bool hold_driver_ = false;                  // the command's work, so no setting of the library
};

}  // namespace headrace::cli
