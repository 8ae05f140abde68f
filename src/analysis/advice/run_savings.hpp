#pragma once

#include "analysis/timing/step.hpp"
#include "machine/profile.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// What `headrace run` would save on a call: its measured cost, less what the profile says that
/// the replacement costs, where `run`'s own thresholds would choose the replacement.
class run_savings {
 public:
  /// Follows the copy engine through a run: it is set up only once copies have earned that.
  struct engine_state {
    double forgone_seconds = 0;
    bool set_up = false;
  };

  run_savings(const trace::recording& recorded, const machine::profile& costs);

  /// False where `run` passes everything through.
  [[nodiscard]] bool applies() const { return applies_; }

  /// On an allocation with `reuse.found`, and the free before it. The cache keeps a size only from
  /// its second free on, so it misses the first repeat of each.
  [[nodiscard]] double saved_on_repeat(const step& allocation, bool first_of_its_size) const;
  /// On allocating or freeing pinned memory.
  [[nodiscard]] double saved_by_fast_pinning(const step& call) const;
  /// On the next pageable transfer; negative for one that pays for the engine's set-up.
  [[nodiscard]] double saved_by_staging(const step& transfer, engine_state& engine) const;

 private:
  [[nodiscard]] double saved_by_cache(const step& allocation) const;
  [[nodiscard]] double saving(double measured, double expected, double replacement) const;

  const trace::recording& recorded_;
  const machine::profile& costs_;
  bool applies_;
  int cores_;
};

}  // namespace headrace::analysis
