#pragma once

// The command's side of a hand-over.

#include <string>

#include "launch/standby/places.hpp"
#include "os/process.hpp"

namespace headrace::launch {

/// A waiting process that has taken a run's request, and has not begun.
struct claimed_process {
  pid_t id = 0;
  bool in_our_group = false;
  os::file_descriptor attendant;  ///< the process is killed when this is closed
  os::file_descriptor channel;
};

struct claim {
  std::optional<claimed_process> process;
  std::string why_not;  ///< empty if no process of this program has waited
};

/// Looks for a process that matches `wanted`, and gives it what the program is to inherit from us.
/// Unless it `may_be_warm`, dismisses them instead. Signals must be as the program is to find
/// them.
claim claim_waiting_process(const standby_folder& folder, const place_record& wanted,
                            bool may_be_warm, const program_image& program,
                            const os::process_options& process);

}  // namespace headrace::launch
