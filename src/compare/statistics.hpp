#pragma once

#include <vector>

namespace headrace::compare {

struct spread {
  double median = 0;
  double least = 0;
  double most = 0;
};

/// Of at least one sample.
spread spread_of(std::vector<double> samples);

enum class speed_change { faster, none, slower };

/// With fewer runs a side, no difference can be told from chance.
inline constexpr std::size_t fewest_telling_runs = 4;

struct speedup {
  speed_change change = speed_change::none;
  spread ratio;  ///< plain over `run`: of the medians, and the extremes among neighbouring runs
};

/// A change must be 2% or more, and pass the Mann-Whitney test at the 5% level. That test uses
/// ranks, so one disturbed run neither makes a gain nor hides one.
speedup speedup_of(const std::vector<double>& plain, const std::vector<double>& accelerated);

}  // namespace headrace::compare
