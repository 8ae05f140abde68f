#pragma once

// `run`'s settings. They reach the preloaded library as environment variables, so that LD_PRELOAD
// works without the command.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace headrace::policy {

struct settings {
  bool no_cache = false;
  bool no_fast_pin = false;
  bool no_staged_copies = false;
  bool no_self_check = false;
  std::optional<std::uint64_t> cache_limit;
  std::optional<std::uint64_t> pin_budget;
  int copy_threads = 0;
  bool warm_start = false;
  int warm_device = 0;
  std::string warm_program;
  int connections = 0;
  bool prefetch = false;
};

struct setting {
  const char* flag;  ///< without its dashes
  const char* variable;
  const char* help;
  std::variant<bool settings::*, int settings::*, std::optional<std::uint64_t> settings::*,
               std::string settings::*>
      member;
  int least = 0;  ///< the range of a number
  int most = 0;
  const char* implied = nullptr;  ///< the value of the flag when it is given none

  /// Stores `text`. If it is no valid value, returns what was expected instead.
  [[nodiscard]] std::string assign(settings& into, std::string_view text) const;
};

std::span<const setting> all_settings();

}  // namespace headrace::policy
