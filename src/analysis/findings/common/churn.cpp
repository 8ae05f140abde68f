#include "analysis/findings/common/churn.hpp"

#include <algorithm>

#include "analysis/phrases.hpp"

namespace headrace::analysis {
namespace {

// Without sizes, a program's second phase looks like a repeat of its first.
constexpr std::uint64_t fewest_repeats = 2;
constexpr std::uint64_t fewest_blind_repeats = 8;
constexpr std::size_t most_sizes = 1U << 16U;

}  // namespace

void churn_detector::see(const step& current) {
  if (!current.reuse.found || !makes(current)) return;
  repeats_.add(current.what, current.own + current.reuse.release_seconds);
  if (repeated_sizes_.size() == most_sizes) repeated_sizes_.clear();
  const bool first = repeated_sizes_.insert(current.what.bytes).second;
  saved_by_run_ += given_.savings.saved_on_repeat(current, first);
}

void churn_detector::see_total(const summary_step& total) {
  if (!makes(total.sum) && !unmakes(total.sum)) return;
  row_sum& sum = makes(total.sum) ? made_ : unmade_;
  sum.count += total.row->count;
  sum.seconds += total.sum.own;
}

std::optional<finding> churn_detector::measure_churn() {
  const std::uint64_t pairs = std::min(made_.count, unmade_.count);
  const bool suspected = summary_suggests_churn(made_.count, unmade_.count);
  if (suspected) {
    const auto share = [&](const row_sum& sum) {
      return sum.seconds * as_number(pairs - 1) / as_number(sum.count);
    };
    repeats_.add_total(pairs - 1, share(made_) + share(unmade_), 0);
  }
  const bool blind = !given_.recorded.shows.allocation_sizes;
  if (repeats_.count() < (blind ? fewest_blind_repeats : fewest_repeats)) return std::nullopt;

  finding found = repeats_.to_finding(given_.recorded);
  found.suspected = suspected;
  found.seconds_saved = found.seconds_lost;
  found.seconds_saved_by_run = saved_by_run_;
  found.measures = {{"repeated_calls", as_number(repeats_.count())},
                    {"mean_pair_seconds", repeats_.seconds() / as_number(repeats_.count())}};
  if (blind) {
    if (saved_by_run_ > 0) {
      found.assumptions.emplace_back(
          "The saving from run assumes that freed sizes are asked for again.");
    }
    found.evidence.emplace_back(
        found.suspected
            ? "A summary has no order, so these blocks may instead have been held all at once."
            : "The trace has no sizes, and the block cache serves only sizes that repeat.");
  } else {
    found.measures.push_back({"mean_block_bytes", as_number(repeats_.mean_bytes())});
  }
  return found;
}

}  // namespace headrace::analysis
