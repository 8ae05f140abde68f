#pragma once

#include "launch/recording.hpp"

namespace CLI {
class App;
}

namespace headrace::cli {

/// Declares all but `-o`, which the two commands describe differently, and the program.
void add_record_flags(CLI::App& app, launch::record_options& options);

}  // namespace headrace::cli
