#pragma once

// Rewrites the runs' texts so that lines which belong together have the same number. Each step acts
// only on what already happens between plain runs.

#include <optional>
#include <string_view>

#include "compare/run_texts.hpp"

namespace headrace::compare {

void drop_lines_starting_with(std::string_view prefix, run_texts& texts);

struct evened_lines {
  std::size_t dropped_tokens = 0;  ///< of the first run
  bool has_steady_lines = false;   ///< some line that is not blank is printed equally often
};

/// For progress lines and the like, if the number of lines varies. Lines of a wording whose count
/// varies move to the end. Of those, each run keeps its last, and as many first ones as all have.
std::optional<evened_lines> even_out_lines(run_texts& texts);

/// Threads and ranks print the same lines in any order, and masking those would hide everything. If
/// the plain runs do so, this puts each run's lines in the order of the first, and returns true.
bool restore_order(run_texts& texts);

}  // namespace headrace::compare
