#pragma once

#include <string>
#include <string_view>

namespace headrace::text {

/// Someone else's text, made safe for a terminal: control characters, those that reorder text and
/// bytes that are not UTF-8 become `\xNN`.
std::string printable(std::string_view text);

}  // namespace headrace::text
