#pragma once

#include <string>
#include <string_view>

namespace headrace::text {

/// A word as it must be typed to a shell: quoted only if it has to be.
std::string shell_word(std::string_view word);

}  // namespace headrace::text
