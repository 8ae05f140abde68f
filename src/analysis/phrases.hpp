#pragma once

#include <fmt/format.h>

#include <cctype>
#include <cstdint>
#include <string>

#include "text/format.hpp"

namespace headrace::analysis {

using text::format_bytes;
using text::format_count;
using text::format_seconds;

/// "6.8 GB/s".
inline std::string format_speed(std::uint64_t bytes, double seconds) {
  const double speed = seconds > 0 ? static_cast<double>(bytes) / seconds / 1e9 : 0;
  return fmt::format("{:.{}f} GB/s", speed, speed < 1 ? 2 : speed < 10 ? 1 : 0);
}

/// " of 4 MiB", or nothing for an unknown size.
inline std::string of_size(std::uint64_t bytes) {
  return bytes > 0 ? " of " + format_bytes(bytes) : "";
}

/// For our own words, which are never empty.
inline std::string capitalized(std::string sentence) {
  sentence[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(sentence[0])));
  return sentence;
}

constexpr double as_number(std::uint64_t count) { return static_cast<double>(count); }

}  // namespace headrace::analysis
