#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "analysis/advice/run_savings.hpp"
#include "analysis/findings/common/call_group.hpp"
#include "analysis/result.hpp"
#include "analysis/timing/step.hpp"
#include "analysis/timing/summary.hpp"
#include "machine/profile.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// What every detector is given.
struct analysis_input {
  const trace::recording& recorded;
  const machine::profile& costs;
  const run_savings& savings;
  std::int64_t span_gap_ns;
  bool shares_memory;  ///< with the CPU, as on a Jetson
  bool eager_managed;  ///< has no concurrent managed access, so every launch pays for all of it
  bool is_python;      ///< so that advice for C++ code would not help

  [[nodiscard]] call_group new_call_group() const { return call_group(span_gap_ns); }
};

/// Looks for one finding. Its memory must not grow with the number of steps.
class detector {
 public:
  explicit detector(const analysis_input& given) : given_(given) {}
  virtual ~detector() = default;
  detector(const detector&) = delete;
  detector& operator=(const detector&) = delete;

  /// Steps come in order of their starts.
  virtual void see(const step& current) = 0;
  virtual void see_total(const summary_step& /*total*/) {}
  /// Adds its finding, whatever its size, to `out`, which already has its totals.
  virtual void conclude(result& out) = 0;

 protected:
  const analysis_input& given_;
};

/// Whether this many seconds are above the floor.
bool matters(double seconds, const totals& sums);

/// A fix that leads with `headrace run` if that delivers a fair part of the saving.
/// `code_change` is a clause in lower case, without a full stop.
std::string offer_run(const finding& found, std::string_view code_change);

inline const machine::copy_costs& costs_of(trace::copy_direction direction,
                                           const machine::profile& costs) {
  return direction == trace::copy_direction::upload ? costs.upload : costs.download;
}

std::unique_ptr<detector> detect_startup(const analysis_input& given);
std::unique_ptr<detector> detect_alloc_churn(const analysis_input& given);
std::unique_ptr<detector> detect_free_stall(const analysis_input& given);
std::unique_ptr<detector> detect_pin_churn(const analysis_input& given);
std::unique_ptr<detector> detect_pin_unamortized(const analysis_input& given);
std::unique_ptr<detector> detect_pageable_copy(const analysis_input& given);
std::unique_ptr<detector> detect_small_copies(const analysis_input& given);
std::unique_ptr<detector> detect_no_overlap(const analysis_input& given);
std::unique_ptr<detector> detect_pool_threshold(const analysis_input& given);
std::unique_ptr<detector> detect_managed_faults(const analysis_input& given);
std::unique_ptr<detector> detect_managed_idle(const analysis_input& given);

}  // namespace headrace::analysis
