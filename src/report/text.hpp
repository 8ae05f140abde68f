#pragma once

#include <span>
#include <string>

#include "analysis/job/job.hpp"
#include "report/diff.hpp"

namespace headrace::report {

/// The report for a terminal, job after job. `command` is the program and its arguments for the
/// closing line, where the caller knows them.
std::string as_text(std::span<const analysis::job> jobs, std::span<const std::string> command = {});

std::string as_text(const diff& compared);

}  // namespace headrace::report
