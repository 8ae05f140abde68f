#pragma once

// Note [Quick exit]
//
// The kernel's driver takes a process's GPU state apart when the last descriptor of its device
// files is closed, and the parent hears of an exit only after that. So a process that is about to
// end starts a small keeper, which inherits those descriptors and nothing else, and ends once the
// process has gone. The teardown is then the keeper's.
//
// One descriptor is left out. The unified-memory driver keeps the whole address space alive for as
// long as a second descriptor of /dev/nvidia-uvm is open. That would keep locks on mapped files,
// and make the executable "busy" for whoever writes it next. Closing it also stops the GPU's
// channels, so nothing runs on once the program has ended.

#include <string>
#include <vector>

namespace headrace::driver {

/// The keeper's file, and the name of its process.
inline constexpr const char* keeper_name = "headrace-exit";

/// This process's descriptors that a keeper should inherit. None under WSL, which has other files.
std::vector<int> open_device_files();

/// Starts the executable at `keeper` with them. False if there are none, or it cannot be started.
bool leave_device_files_to(const std::string& keeper);

/// Waits until the teardown after earlier quick exits is over, so that it does not fall into the
/// next measurement. Gives up after a few seconds.
void await_keepers();

}  // namespace headrace::driver
