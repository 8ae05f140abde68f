#include "compare/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace headrace::compare {
namespace {

constexpr double least_change = 1.02;
constexpr double five_percent_level = 1.96;

// How far the count of pairs that `run` wins lies from chance, in standard deviations.
double rank_score(const std::vector<double>& plain, const std::vector<double>& accelerated) {
  double lead = 0;
  for (const double one : plain) {
    for (const double other : accelerated) lead += other < one ? 0.5 : other > one ? -0.5 : 0;
  }
  const auto runs = static_cast<double>(plain.size());
  const double deviation = runs * std::sqrt((2 * runs + 1) / 12);
  return std::copysign(std::max(std::abs(lead) - 0.5, 0.0), lead) / deviation;
}

}  // namespace

spread spread_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t count = samples.size();
  return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples.front(), samples.back()};
}

speedup speedup_of(const std::vector<double>& plain, const std::vector<double>& accelerated) {
  std::vector<double> ratios(plain.size());
  std::ranges::transform(plain, accelerated, ratios.begin(), std::divides());
  speedup found{.ratio = spread_of(ratios)};
  found.ratio.median = spread_of(plain).median / spread_of(accelerated).median;
  const double score = rank_score(plain, accelerated);
  if (score > five_percent_level && found.ratio.median >= least_change) {
    found.change = speed_change::faster;
  } else if (score < -five_percent_level && found.ratio.median <= 1 / least_change) {
    found.change = speed_change::slower;
  }
  return found;
}

}  // namespace headrace::compare
