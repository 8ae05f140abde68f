#include "analysis/analyze.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/advice/devices.hpp"
#include "analysis/caveats.hpp"
#include "analysis/findings/detector.hpp"
#include "analysis/phrases.hpp"
#include "analysis/timing/time_splitter.hpp"

namespace headrace::analysis {
namespace {

// pin-unamortized looks at what pin-churn has found.
constexpr auto detector_makers = {
    detect_startup,         detect_alloc_churn,    detect_free_stall,   detect_pin_churn,
    detect_pin_unamortized, detect_pageable_copy,  detect_small_copies, detect_no_overlap,
    detect_pool_threshold,  detect_managed_faults, detect_managed_idle,
};

constexpr std::int64_t most_spans = 999;

class unexplained_calls {
 public:
  void see(const step& current) {
    if (current.unexplained == 0) return;
    ++count_;
    seconds_ += current.unexplained;
  }

  void conclude(result& out) const {
    if (!matters(seconds_, out.totals)) return;
    out.notes.push_back(fmt::format(
        "{} took {}. The trace cannot show how much of it was waiting or loading libraries, so "
        "none of that is promised as a saving.",
        format_count(count_, "memory call"), format_seconds(seconds_)));
  }

 private:
  std::uint64_t count_ = 0;
  double seconds_ = 0;
};

template <class Visit>
void for_each_step(const trace::recording& recorded, time_splitter& splitter, Visit&& visit) {
  lookahead window(recorded.events.size());
  step current;
  const auto split_oldest = [&] {
    if (splitter.split_oldest(window, current)) visit(current);
    window.pop();
  };
  recorded.events.for_each([&](const trace::event& next) {
    if (window.full()) split_oldest();
    window.push(next);
  });
  while (window.size() > 0) split_oldest();
}

// A suspicion has no measured cost to hold against the floor.
bool is_minor(const finding& found, const totals& sums) {
  const bool cost_unknown = found.id == "managed-idle" && found.suspected;
  return !cost_unknown && !matters(found.seconds_lost, sums);
}

void rank_findings(result& out) {
  for (finding& found : out.findings) {
    found.seconds_saved_by_run = std::clamp(found.seconds_saved_by_run, 0.0, found.seconds_lost);
    if (found.seconds_saved) {
      found.seconds_saved =
          std::clamp(*found.seconds_saved, found.seconds_saved_by_run, found.seconds_lost);
    }
    out.seconds_saved_by_run += found.seconds_saved_by_run;
  }
  std::ranges::stable_sort(out.findings, std::greater(), [](const finding& found) {
    return std::tuple(found.seconds_saved.value_or(0), found.seconds_lost);
  });
  const auto minor = std::ranges::stable_partition(
      out.findings, [&](const finding& found) { return !is_minor(found, out.totals); });
  out.minor.assign(std::make_move_iterator(minor.begin()), std::make_move_iterator(minor.end()));
  out.findings.erase(minor.begin(), minor.end());
  // As when another thread's call had the same moments.
  std::erase_if(out.minor, [](const finding& found) { return found.seconds_lost <= 0; });
}

}  // namespace

result analyze(const trace::recording& recorded, const machine::profile& costs) {
  time_splitter splitter(recorded);
  const run_savings savings(recorded, costs);
  const analysis_input given{
      .recorded = recorded,
      .costs = costs,
      .savings = savings,
      .span_gap_ns = (recorded.events.last_ns() - recorded.events.first_ns()) / most_spans + 1,
      .shares_memory = std::ranges::any_of(recorded.devices, is_integrated),
      .eager_managed = std::ranges::any_of(recorded.devices, lacks_concurrent_managed_access),
      .is_python = recorded.process &&
                   recorded.program.substr(recorded.program.rfind('/') + 1).starts_with("python")};
  std::vector<std::unique_ptr<detector>> detectors;
  for (const auto make : detector_makers) detectors.push_back(make(given));
  unexplained_calls unexplained;

  for_each_step(recorded, splitter, [&](const step& current) {
    for (const auto& each : detectors) each->see(current);
    unexplained.see(current);
  });
  result out{.run_applies = savings.applies()};
  splitter.close(out);
  for (const summary_step& total : split_summary(recorded, out)) {
    for (const auto& each : detectors) each->see_total(total);
  }

  for (const auto& each : detectors) each->conclude(out);
  unexplained.conclude(out);
  rank_findings(out);
  std::ranges::sort(out.calls, [](const call_cost& left, const call_cost& right) {
    return std::tie(right.total_seconds, left.name) < std::tie(left.total_seconds, right.name);
  });
  add_caveats(given, out);
  return out;
}

}  // namespace headrace::analysis
