#pragma once

// Note [Masking]
//
// Programs print timings, dates and addresses, so two plain runs seldom agree byte for byte. What
// may differ is learned, not guessed: a token is masked if it already differs between plain runs,
// and a line whose number of tokens does is masked whole. Any other token that changes under `run`
// is weighed as in Note [Does it go with the side?]. Blanks count too, except beside a token that
// varies, whose width changes its padding.
//
// All runs are read side by side, a token at a time, and nothing is kept of a token once it is
// passed. Time is thus linear in the output, and memory does not grow with it.

#include <span>
#include <string>

#include "compare/run_texts.hpp"
#include "compare/verdict.hpp"

namespace headrace::compare {

/// Whether the texts under `run` agree with the plain ones. Each side has at least one.
verdict compare_texts(run_texts texts);
verdict compare_texts(std::span<const std::string> plain, std::span<const std::string> accelerated);

}  // namespace headrace::compare
