#pragma once

#include <string>
#include <vector>

#include "analysis/job/job.hpp"

namespace headrace::report {

enum class cause { none, startup, call_cost, call_count, waiting, outside_cuda };

/// As in JSON: "startup", "call-cost", "call-count", "waiting", "outside-cuda" or "none".
const char* name_of(cause why);

/// How one function's time moved. The four parts add up to the change in its total.
struct call_change {
  analysis::call_cost before;  ///< has the name even where that job made no such call
  analysis::call_cost after;
  double by_startup = 0;
  double by_call_cost = 0;   ///< each call became slower or faster
  double by_call_count = 0;  ///< more or fewer were made
  double by_waiting = 0;     ///< for the GPU
  cause why = cause::none;   ///< the largest part

  [[nodiscard]] double seconds() const { return after.total_seconds - before.total_seconds; }
};

/// Two jobs side by side. Changes are from A, `before`, to B, `after`; the jobs must outlive this.
struct diff {
  const analysis::job* before = nullptr;
  const analysis::job* after = nullptr;
  std::vector<call_change> calls;  ///< those that moved, furthest first
  /// The change in start-up, allocation, pinning and copies together.
  double handling_seconds = 0;
  cause why = cause::none;
  std::vector<std::string> verdict;  ///< sentences
};

diff compare(const analysis::job& before, const analysis::job& after);

/// Rows of cells under a header row, for the terminal and the page.
std::vector<std::vector<std::string>> parts_table(const diff& compared);
std::vector<std::vector<std::string>> calls_table(const diff& compared);

}  // namespace headrace::report
