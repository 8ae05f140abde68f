#pragma once

#include "launch/requested_settings.hpp"

namespace CLI {
class App;
}

namespace headrace::cli {

/// Declares a flag for each row of the table of settings. `run` and `compare` share them.
void add_setting_flags(CLI::App& options, launch::requested_settings& requested);

}  // namespace headrace::cli
