#pragma once

// `run`'s settings. They reach the preloaded library as environment variables, so that LD_PRELOAD
// works without the command.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "policy/setting_list.hpp"

namespace headrace::policy {

/// A number of bytes; nothing leaves it to the machine.
using size_limit = std::optional<std::uint64_t>;

struct settings {
#define HEADRACE_MEMBER(type, member, ...) type member{};
  HEADRACE_SETTINGS(HEADRACE_MEMBER)
#undef HEADRACE_MEMBER
};

struct setting {
  const char* flag;  ///< without its dashes
  const char* variable;
  const char* help;
  std::variant<bool settings::*, int settings::*, size_limit settings::*, std::string settings::*>
      member;
  int least = 0;  ///< the range of a number
  int most = 0;
  const char* implied = nullptr;  ///< the value of the flag when it is given none
  bool for_command = false;       ///< the command acts on it, so the program is not told

  template <class Type>
  [[nodiscard]] bool holds() const {
    return std::holds_alternative<Type settings::*>(member);
  }

  [[nodiscard]] std::string as_typed() const { return std::string("--") + flag; }

  /// Stores `text`. If it is no valid value, returns what was expected instead.
  [[nodiscard]] std::string assign(settings& into, std::string_view text) const;
};

std::span<const setting> all_settings();

}  // namespace headrace::policy
