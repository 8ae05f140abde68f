#pragma once

#include <string_view>

#include "os/files.hpp"
#include "text/printable.hpp"

namespace headrace::accelerate {

/// One line on standard error, past the program's own buffers.
inline void notice(std::string_view message) {
  os::write_without_signals(STDERR_FILENO, "headrace: " + text::printable(message) + "\n");
}

}  // namespace headrace::accelerate
