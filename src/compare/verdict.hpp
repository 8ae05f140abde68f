#pragma once

#include <cstddef>
#include <string>

namespace headrace::compare {

enum class outcome { same, differs, not_verified };

/// The detail of a verdict on texts that hold nothing.
inline constexpr std::string_view all_empty = "empty";

struct verdict {
  outcome result = outcome::not_verified;
  std::string detail;  ///< the clearest difference, or why nothing could be verified
  std::size_t compared_tokens = 0;
  std::size_t masked_tokens = 0;
  bool suspicious = false;       ///< not verified, because something changed only under `run`
  bool needs_more_runs = false;  ///< which could tell that change from chance
};

}  // namespace headrace::compare
