#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace::text {

/// A word as it must be typed to a shell: quoted only if it has to be.
std::string shell_word(std::string_view word);

/// The command as it would be typed in a shell.
std::string shell_command(const std::vector<std::string>& command);

}  // namespace headrace::text
