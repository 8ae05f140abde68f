#pragma once

// Note [Replacing the command]
//
// `run` becomes the program, so that its process id, parent, signals, descriptors and exit status
// are simply its own. What has to outlive it is done by a watcher: an orphan in a session of its
// own, which no `wait` and no signal for the job reaches.
//
// The caller goes on as soon as the program has ended, and the watcher must not be late. So on
// `exit`, `_exit` and `abort`, the preloaded library makes a last call to the watcher and waits for
// its report. After any other end the watcher is woken by a pidfd, and races the caller. The
// summary may lose that race. The JSON file cannot, because the watcher has a lease on it. It keeps
// the lease until the real end, and then corrects the status, which a sanitizer may still change.
//
// Where that cannot be promised, `run` stays as the parent: see Note [Standing in].

#include <functional>
#include <optional>
#include <string>

#include "launch/process/reserved_file.hpp"
#include "os/process.hpp"

namespace headrace::launch {

/// What is to be done around a program. The functions may be called in another process.
struct aftermath {
  bool hold_driver = false;
  std::function<void()> print_summary;
  std::string json_path;  ///< empty if none is wanted
  /// The exit code is negative if it could not be learned.
  std::function<std::string(const os::process_result&)> json_text;
  output_rules json_rules;
};

/// Replaces this process with the program. Returns, with nothing changed, if the aftermath needs a
/// parent. Throws `os::start_error`.
void become_watched_program(os::process_options process, const aftermath& after);

}  // namespace headrace::launch
