#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace headrace::cli {

/// Declares the trailing `-- program arguments...`. Call it after the command's other options.
void add_program_argument(CLI::App& options, std::vector<std::string>& command);

}  // namespace headrace::cli
