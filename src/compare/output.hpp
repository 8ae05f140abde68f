#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compare/comparison.hpp"

namespace headrace::compare {

std::string as_text(const comparison& compared);
nlohmann::ordered_json as_json(const comparison& compared, const std::vector<std::string>& program);

}  // namespace headrace::compare
