#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "os/file_descriptor.hpp"

namespace headrace::os {

/// The whole of a small file, such as those under /proc and /sys; nothing if it cannot be opened.
std::optional<std::string> read_file(const std::string& path);

/// Everything from the start of an open file that can be sought in.
std::string read_from_start(int descriptor);

/// False, with `errno` set, if not all of `bytes` could be written.
bool write_all(int descriptor, std::string_view bytes);

/// The same, but a closed pipe or `ulimit -f` raises no signal: for writing inside someone else's
/// process.
bool write_without_signals(int descriptor, std::string_view bytes);

/// Moves a descriptor off 0 to 2, which are free if we were started with a standard stream closed.
/// It is closed on exec. Empty on failure.
file_descriptor above_standard_streams(file_descriptor file);

/// A nameless file in memory, closed on exec. Throws `std::system_error`.
file_descriptor memory_file(const char* label);

}  // namespace headrace::os
