#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::text {

/// "512 B", "4 MiB", "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

/// Three significant digits: "41.2 µs", "406 ms", "1.25 s".
std::string format_seconds(double seconds);

/// "1,000".
std::string format_count(std::uint64_t count);

/// "1 copy", "1,000 copies". `plural` defaults to the singular with an s.
std::string format_count(std::uint64_t count, std::string_view singular,
                         std::string_view plural = {});

/// Reads "4096", "64K", "512MiB" or "2g"; all prefixes are binary.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

}  // namespace headrace::text
