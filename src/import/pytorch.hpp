#pragma once

#include <string_view>
#include <vector>

#include "import/input.hpp"
#include "trace/recording.hpp"

namespace headrace::import {

bool looks_like_json(std::string_view head);

/// Reads the JSON that the PyTorch profiler exports, as a stream: a recording for each document.
std::vector<trace::recording> read_pytorch(input& text);

}  // namespace headrace::import
