// alloc-churn: device or managed blocks that are freed and then allocated again.

#include <algorithm>

#include "analysis/findings/common/churn.hpp"
#include "analysis/findings/common/mapping_churn.hpp"
#include "analysis/phrases.hpp"

namespace headrace::analysis {
namespace {

class alloc_churn_detector final : public churn_detector {
 public:
  explicit alloc_churn_detector(const analysis_input& given)
      : churn_detector(given), mappings_(given.new_call_group()) {}

  void see(const step& current) override {
    churn_detector::see(current);
    mappings_.see(current);
  }

  conclusion conclude(const timing& /*timed*/) override {
    std::optional<finding> found = measure_churn(policy::block_kind::device);
    if (found) describe_blocks(*found);
    if (mappings_.repeats().count() >= 2) add_mappings(found);
    if (!found) return {};
    found->fix = offer_run(
        *found, given_.is_python
                    ? "keep the framework's memory pool on, and do not empty it inside the loop"
                    : "allocate once outside the loop, or take the blocks from a "
                      "headrace::device_pool");
    return {.found = std::move(found)};
  }

 private:
  void describe_blocks(finding& found) const {
    found.evidence.insert(
        found.evidence.begin(),
        fmt::format("{}{} replaced a block that had been freed before, at {} a pair.",
                    format_count(repeats().count(), "allocation"), of_size(repeats().mean_bytes()),
                    format_seconds(repeats().seconds() / as_number(repeats().count()))));
    const double usual = given_.costs.device_alloc.seconds_for(
        std::max(repeats().mean_bytes(), machine::driver_page_bytes));
    if (given_.recorded.process &&
        repeats().seconds() > 20 * usual * as_number(repeats().count())) {
      found.evidence.push_back(
          fmt::format("A pair usually takes about {}. If other processes kept the driver busy, "
                      "there is less to gain without them.",
                      format_seconds(usual)));
    }
  }

  void add_mappings(std::optional<finding>& found) const {
    const call_group& mapped = mappings_.repeats();
    const double lost = mappings_.seconds_lost();
    if (!found) found = finding{.spans = mapped.to_finding(given_.recorded).spans};
    if (lost > found->seconds_lost) found->sites = mapped.sites_sharing(given_.recorded, lost);
    found->seconds_lost += lost;
    found->seconds_saved = found->seconds_lost;
    found->measures.push_back({"repeated_mappings", as_number(mapped.count())});
    found->evidence.push_back(fmt::format(
        "In virtual memory, {}{} replaced one that had been released before, at {} each. headrace "
        "run does not cache those.",
        format_count(mapped.count(), "block"), of_size(mapped.mean_bytes()),
        format_seconds(lost / as_number(mapped.count()))));
  }

  [[nodiscard]] bool makes(const step& call) const override {
    return call.is(trace::event_kind::allocate) && !call.pins();
  }
  [[nodiscard]] bool unmakes(const step& call) const override {
    return call.is(trace::event_kind::release) && !call.unpins();
  }

  mapping_churn mappings_;
};

}  // namespace

std::unique_ptr<detector> detect_alloc_churn(const analysis_input& given) {
  return std::make_unique<alloc_churn_detector>(given);
}

}  // namespace headrace::analysis
