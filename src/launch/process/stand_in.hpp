#pragma once

// Note [Standing in]
//
// A command that has work to do after the program, which its caller must wait for, stays as the
// program's parent. The caller then knows our process id and not the program's, so we pass on
// whatever is done to it: signals, stops, CPU affinity and priority. The other way, we stop when
// the program stops, and its signals to its parent go to ours.
//
// A signal does not say whether it was sent to us or to the whole group, in which case the program
// has it already. A witness in the same group tells: it gets the group's signals and no others, and
// gets them before we do, since Linux serves a group's youngest member first. It also notices
// SIGSTOP, which we cannot.

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "os/process.hpp"
#include "os/spawn.hpp"

namespace headrace::launch {

/// How we start the program and hear of it. This one makes it our child.
class program_link {
 public:
  program_link() = default;
  virtual ~program_link() = default;
  program_link(const program_link&) = delete;
  program_link& operator=(const program_link&) = delete;

  /// The process that `start` will let run, if it exists already.
  [[nodiscard]] virtual pid_t waiting_program() const { return 0; }

  virtual pid_t start(const os::process_options& process, const os::held_signals& signals) {
    return os::spawn(process, signals);
  }

  /// Called when the program is running.
  virtual void meanwhile() {}

  /// The wait status, if the program has stopped or ended. Never waits.
  virtual std::optional<int> news(pid_t program);

  /// Readable when there is news. Without one, a signal announces it.
  [[nodiscard]] virtual int descriptor() const { return -1; }

  /// Whether a signal that we received was news, which is not to be passed on.
  virtual bool takes(const siginfo_t& /*info*/) { return false; }

  /// Whether the program began as the leader of another process group than ours.
  [[nodiscard]] virtual bool is_apart() const { return false; }
};

/// Runs a program to its end, and meanwhile holds none of the descriptors that it inherits but
/// standard error and those that `later_files` name, as "/dev/fd/3" does. If "-" is among them, we
/// keep standard output, and the program's goes to standard error.
///
/// Afterwards a closed pipe or `ulimit -f` is an error and no signal, so that it cannot replace the
/// program's exit status. Throws `os::start_error`.
os::process_result stand_in_for(os::process_options process,
                                const std::vector<std::string>& later_files,
                                bool hold_driver = false, program_link&& link = {});

}  // namespace headrace::launch
