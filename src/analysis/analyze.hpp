#pragma once

#include <span>

#include "analysis/result.hpp"
#include "machine/profile.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// A finding is minor if it costs less than this share of wall time, or than `floor_seconds`.
inline constexpr double floor_share = 0.01;
inline constexpr double floor_seconds = 0.001;

/// Explains one process's recording, in one pass over its events. `costs` is the machine that
/// predictions are for: the saved profile of the trace's GPU, or else the typical one.
result analyze(const trace::recording& recorded, const machine::profile& costs);

struct finding_kind;

/// The same, looking only for these findings.
result analyze(const trace::recording& recorded, const machine::profile& costs,
               std::span<const finding_kind> kinds);

}  // namespace headrace::analysis
