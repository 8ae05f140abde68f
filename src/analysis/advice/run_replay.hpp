#pragma once

// Note [Predicting by replay]
//
// A prediction plays the trace's calls, in order, to the functions in src/policy that `run` itself
// asks. Nothing here decides whether a technique applies: this side only keeps the state that those
// functions need, such as which blocks are kept. For a call that `run` would take over, the saving
// is its measured cost, less what the machine's profile says that the replacement costs.
//
// Time in an allocation is hidden while the GPU has work queued. It is no saving if the program
// goes on to wait for the GPU, as the wait only begins sooner.
//
// The machine is taken to be quiet, with memory to spare, so no technique steps aside.

#include <cstdint>
#include <set>

#include "analysis/advice/cache_replay.hpp"
#include "analysis/advice/devices.hpp"
#include "analysis/advice/gpu_backlog.hpp"
#include "analysis/result.hpp"
#include "analysis/timing/step.hpp"
#include "machine/profile.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// What `headrace run` would do with each call. See Note [Predicting by replay].
class run_replay {
 public:
  run_replay(const trace::recording& recorded, const machine::profile& costs);
  run_replay(const run_replay&) = delete;
  run_replay& operator=(const run_replay&) = delete;

  /// Takes every step, in order, and fills in its `saved_by_run`.
  void play(step& current);

  /// False where `run` passes everything through.
  [[nodiscard]] bool applies() const { return host_.runs_cuda_12; }
  [[nodiscard]] const recorded_machine& host() const { return host_; }
  [[nodiscard]] const cache_replay& cache() const { return cache_; }
  [[nodiscard]] const calls_taken_over& taken_over() const { return taken_over_; }
  [[nodiscard]] const gpu_backlog& backlog() const { return backlog_; }
  [[nodiscard]] policy::sharing sharing() const {
    return {.peer_access = peer_access_,
            .several_contexts = primary_contexts_.size() + own_contexts_ > 1};
  }
  /// Whether a call makes or destroys an array of a kind that can be kept.
  [[nodiscard]] bool is_about_plain_array(const step& call) const;
  /// What `--host-copies` would gain, whether or not that is worth the flag.
  [[nodiscard]] double seconds_saved_by_host_copies() const { return host_copy_seconds_; }
  /// Whether the process could have enabled peer access without the trace showing it.
  [[nodiscard]] bool may_hide_peer_access() const;
  /// Whether a wait has reported an error, which lasts as long as the context does.
  [[nodiscard]] bool has_failed_work() const { return failed_work_; }

 private:
  void follow_contexts(const step& current);
  void follow_backlog(const step& call);
  [[nodiscard]] bool is_beside_another_thread(const step& call) const;
  double unhidden_seconds(const step& allocation);
  double allocate(const step& call);
  double release(const step& call);
  [[nodiscard]] double registration(const step& call) const;
  double array_call(const step& call);
  double copy(const step& transfer);
  double host_copy(const step& call);
  [[nodiscard]] std::uint64_t size_of(const step& allocation) const;
  double saved_by_reuse(const step& allocation, const cache_replay::block& kept);
  [[nodiscard]] double saved_by_fast_unpin(std::uint64_t bytes, double measured) const;
  [[nodiscard]] double saving(double measured, double expected, double replacement) const;

  const trace::recording& recorded_;
  const machine::profile& costs_;
  recorded_machine host_;
  cache_replay cache_;
  cache_replay arrays_;  // no trace has their shapes, so all count as alike
  calls_taken_over taken_over_;
  double host_copy_seconds_ = 0;
  trace::event latest_call_;  // the last to end, waits apart
  gpu_backlog backlog_;
  double hidden_seconds_ = 0;    // of reuses behind the backlog, until the program waits or it ends
  double regained_seconds_ = 0;  // of those that no wait followed; the next reuse takes them

  std::set<std::uint16_t> primary_contexts_;  // by device
  std::uint64_t own_contexts_ = 0;
  bool peer_access_ = false;
  bool failed_work_ = false;
  std::uint64_t staging_parts_ = 0;  // that are pinned
};

}  // namespace headrace::analysis
