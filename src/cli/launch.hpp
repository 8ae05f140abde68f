#pragma once

// What the commands that start a program have in common.

#include <string>
#include <string_view>
#include <vector>

#include "os/process.hpp"

namespace CLI {
class App;
}

namespace headrace::cli {

/// Declares the trailing `-- program arguments...`. Call it after the command's other options.
void add_program_argument(CLI::App& options, std::vector<std::string>& command);

/// Adds one of our libraries, such as "libheadrace_run.so", after whatever LD_PRELOAD holds. It
/// takes the place of any other of ours. With an empty name, those are only removed.
void preload(os::process_options& process, std::string_view library);

/// Runs a program as one step of a command.
inline os::process_result launch(const os::process_options& process) {
  return os::run_process(process);
}

/// The program's exit status, to return from the command. If a signal ended it, that ends us too.
int pass_on(const os::process_result& result);

/// One line on why this machine cannot run CUDA programs, or nothing if it can. Starts the driver
/// in this process, which takes 100 ms or more.
std::string missing_driver_or_gpu();

/// The command as it would be typed in a shell.
std::string shell_quoted(const std::vector<std::string>& command);

}  // namespace headrace::cli
