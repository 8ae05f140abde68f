// small-copies: bursts of small transfers that one copy could carry.
//
// One small copy between kernels, such as a convergence flag, has nothing to be joined with.

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "analysis/findings/detector.hpp"
#include "analysis/phrases.hpp"

namespace headrace::analysis {
namespace {

class small_copies_detector final : public detector {
 public:
  explicit small_copies_detector(const analysis_input& given)
      : detector(given), copies_(given.new_call_group()) {}

  void see(const step& current) override {
    const trace::event& what = current.what;
    const bool runs_kernel = current.is(
        given_.recorded.shows.calls ? trace::event_kind::launch : trace::event_kind::gpu_kernel);
    if (runs_kernel) {
      if (const auto open = bursts_.find(what.thread); open != bursts_.end()) end(open->second);
    }
    if (!current.is_transfer || what.bytes == 0 || what.bytes >= small_copy_bytes) return;

    burst& open = bursts_[what.thread];
    if (open.direction != what.direction) end(open);
    open.direction = what.direction;
    open.bytes += what.bytes;
    open.unreported.emplace_back(what, current.transfer_seconds());
    if (++open.count < shortest_burst) return;
    for (const auto& [copy, seconds] : open.unreported) copies_.add(copy, seconds);
    open.unreported.clear();
  }

  void see_total(const summary_step& total) override {
    if (total.sum.is(trace::event_kind::copy)) call_seconds_ += total.sum.own;
    if (total.sum.is(trace::event_kind::gpu_copy) &&
        total.sum.what.direction != trace::copy_direction::on_device) {
      summary_copies_.add_total(total.row->count, total.sum.gpu_seconds, 0);
    }
  }

  conclusion conclude(const timing& timed) override {
    for (auto& [thread, open] : bursts_) end(open);
    if (copies_.count() == 0) return conclude_from_summary(timed);
    finding found = copies_.to_finding(given_.recorded);
    found.seconds_saved = std::max(found.seconds_lost - joined_seconds_, 0.0);
    found.evidence = {fmt::format("{}{} took {} each. They came in {} with no kernel in between.",
                                  format_count(copies_.count(), "copy", "copies"),
                                  of_size(copies_.mean_bytes()),
                                  format_seconds(copies_.seconds() / as_number(copies_.count())),
                                  format_count(ended_bursts_, "burst"))};
    found.measures = {{"copies", as_number(copies_.count())},
                      {"bursts", as_number(ended_bursts_)},
                      {"mean_copy_bytes", as_number(copies_.mean_bytes())}};
    found.fix = fix;
    return {.found = std::move(found)};
  }

 private:
  static constexpr std::uint64_t shortest_burst = 4;
  static constexpr const char* fix =
      "Gather each burst into one buffer and copy that once, or use cudaMemcpy2D for rows.";

  struct burst {
    trace::copy_direction direction = trace::copy_direction::unknown;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::vector<std::pair<trace::event, double>> unreported;  // until it is long enough
  };

  void end(burst& open) {
    if (open.count >= shortest_burst) {
      ++ended_bursts_;
      joined_seconds_ += costs_of(open.direction, given_.costs).pageable.seconds_for(open.bytes);
    }
    open.count = 0;
    open.bytes = 0;
    open.unreported.clear();
  }

  // With no sizes, a copy is known to be small by how briefly the GPU worked on it.
  [[nodiscard]] conclusion conclude_from_summary(const timing& timed) const {
    const std::uint64_t count = summary_copies_.count();
    if (count < 100 || count / shortest_burst < timed.totals.kernels ||
        summary_copies_.seconds() / as_number(count) > 5e-6) {
      return {};
    }
    return {.found = finding{.seconds_lost = std::max(call_seconds_, summary_copies_.seconds()),
                             .suspected = true,
                             .evidence = {fmt::format(
                                 "{} for {} kept the GPU busy for only {} each.",
                                 format_count(count, "copy", "copies"),
                                 format_count(timed.totals.kernels, "kernel"),
                                 format_seconds(summary_copies_.seconds() / as_number(count)))},
                             .measures = {{"copies", as_number(count)}},
                             .fix = fix}};
  }

  call_group copies_;
  std::unordered_map<std::uint32_t, burst> bursts_;  // by thread
  std::uint64_t ended_bursts_ = 0;
  double joined_seconds_ = 0;
  call_group summary_copies_ = given_.new_call_group();
  double call_seconds_ = 0;
};

}  // namespace

std::unique_ptr<detector> detect_small_copies(const analysis_input& given) {
  return std::make_unique<small_copies_detector>(given);
}

}  // namespace headrace::analysis
