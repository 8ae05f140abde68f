#pragma once

// The process that `run` has become tells its watcher that it is about to end, and waits for the
// report, so that its caller finds that written. See Note [Replacing the command].

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <optional>

#include "os/process.hpp"
#include "os/shared_segment.hpp"

namespace headrace::control {

/// Wakes the watcher. Harmless to a process that has taken over the id of a dead one.
inline constexpr int watcher_signal = SIGURG;

/// The memory that the two share.
struct last_call {
  static constexpr int no_status = -1;

  std::atomic<pid_t> watcher;
  std::atomic<int> exit_status;
  std::atomic<std::uint32_t> calls;  ///< a signal handler may make a second, with a status
  os::shared_word answers;
  std::atomic<bool> report_failed;
};

/// The command's side: has this process call there, whatever program it holds by then.
void ask_for_last_call(os::process_options& process, const os::shared_segment& memory);

/// Whether this process is to call. Reads the environment, so ask before the program can change it.
bool prepare_last_call() noexcept;

/// Whether `prepare_last_call` said so in this very process, and not in a parent.
bool owes_last_call() noexcept;

/// False if a report could not be written. Safe in a signal handler.
bool make_last_call(std::optional<int> exit_status) noexcept;

}  // namespace headrace::control
