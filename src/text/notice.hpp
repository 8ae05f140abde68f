#pragma once

// The one way in which Headrace speaks on standard error. It goes past the program's own buffers,
// and a closed pipe or `ulimit -f` raises no signal, because the process may be someone else's.

#include <string_view>

#include "text/printable.hpp"

namespace headrace::text {

inline constexpr std::string_view notice_prefix = "headrace: ";

/// For words that are all ours, or already printable. The C++ library may use only this one.
void verbatim_notice(std::string_view message) noexcept;

/// One line, which may hold other people's text.
inline void notice(std::string_view message) { verbatim_notice(printable(message)); }

}  // namespace headrace::text
