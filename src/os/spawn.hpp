#pragma once

// The two ways to start a program: in a child, and in place of this process. Both throw
// `start_error`.

#include <sys/types.h>

#include <csignal>
#include <initializer_list>

#include "os/process.hpp"

namespace headrace::os {

/// Blocks signals so that they can be waited for, and remembers the state that a child must
/// inherit.
class held_signals {
 public:
  explicit held_signals(std::initializer_list<int> except = {});
  ~held_signals() { restore(); }
  held_signals(const held_signals&) = delete;
  held_signals& operator=(const held_signals&) = delete;

  void restore() const;
  [[nodiscard]] const sigset_t& set() const { return held_; }

 private:
  sigset_t held_{};
  sigset_t mask_{};
  struct sigaction child_action_{};
};

/// Ours with the changes, as "NAME=value".
std::vector<std::string> changed_environment(const process_options& options);

/// The child is killed if we are.
pid_t spawn(const process_options& options, const held_signals& signals);

[[noreturn]] void replace_process(const process_options& options);

}  // namespace headrace::os
