#pragma once

#include <span>
#include <string>

#include "analysis/job/job.hpp"
#include "report/diff.hpp"

namespace headrace::report {

/// Rises only if a field goes or changes its meaning. docs/report.md lists the fields.
inline constexpr int json_schema = 1;

/// The worst job's report; where there are several jobs, the field `runs` holds them all.
std::string as_json(std::span<const analysis::job> jobs, std::span<const std::string> command = {});

std::string as_json(const diff& compared);

/// A JSON string, quotes included, that is also safe within an HTML script element.
std::string json_string(std::string_view text);

}  // namespace headrace::report
