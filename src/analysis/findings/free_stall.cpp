// free-stall: a free waits for every stream. That costs nothing if the next work needed the wait
// anyway, so a free counts only if the work after it went to a stream that had been idle.

#include <algorithm>
#include <unordered_map>

#include "analysis/findings/detector.hpp"
#include "analysis/phrases.hpp"

namespace headrace::analysis {
namespace {

class free_stall_detector final : public detector {
 public:
  explicit free_stall_detector(const analysis_input& given)
      : detector(given), stalls_(given.new_call_group()) {}

  void see(const step& current) override {
    if (current.what.has(trace::flag::captured | trace::flag::failed)) return;
    if (current.is(trace::event_kind::release) || current.unpins()) {
      see_free(current);
    } else if (current.submits_work()) {
      see_work(current);
    } else if (current.is_wait() || current.is(trace::event_kind::stream_order)) {
      see_wait(current);
    }
  }

  conclusion conclude(const timing& timed) override {
    close_stall();
    if (stalls_.count() == 0) return {};
    finding found = stalls_.to_finding(given_.recorded);
    // Another thread may have been working, or stalled as well.
    found.seconds_lost = std::min(found.seconds_lost, timed.totals.split.kernel_wait);
    found.evidence = {fmt::format(
        "{} waited {} for one stream's kernels, while another stream sat idle until it returned.",
        format_count(stalls_.count(), "free"), format_seconds(stalls_.seconds()))};
    found.measures = {{"stalled_calls", as_number(stalls_.count())}};
    if (given_.recorded.shows.gpu_activity) {
      found.seconds_saved = overlap_seconds_;
      found.evidence.push_back(fmt::format(
          "{} of the held-up work could have run meanwhile, if the GPU has room for it.",
          format_seconds(overlap_seconds_)));
    }
    found.fix =
        "Free on the block's own stream with cudaFreeAsync or a headrace::device_pool, or free "
        "after the loop.";
    return {.found = std::move(found)};
  }

 private:
  static constexpr std::int64_t unknown_end = trace::time_limit_ns;
  static constexpr std::size_t most_streams = 4096;
  static constexpr double shortest_stall_seconds = 20e-6;

  struct stall {
    trace::event call;
    double seconds = 0;
    std::unordered_map<std::uint32_t, std::int64_t> busy_until;  // as the free found them
    bool confirmed = false;
    double held_seconds = 0;

    // Idle for most of the wait.
    [[nodiscard]] bool held_up(std::uint32_t stream) const {
      const auto busy = busy_until.find(stream);
      return busy == busy_until.end() || to_seconds(busy->second - call.start_ns) < seconds / 2;
    }
  };

  void see_free(const step& call) {
    if (call.what.has(trace::flag::null_pointer)) return;
    const double waited = call.kernel_wait - call.fault_wait;
    // A short wait is for the held-up work itself, which the earlier stall is still collecting.
    const bool stalls = waited >= shortest_stall_seconds && !busy_until_.empty() &&
                        !(open_ && open_->confirmed && waits_only_for_held_work(waited));
    if (stalls) {
      close_stall();
      open_ = stall{call.what, waited, std::move(busy_until_)};
    }
    busy_until_.clear();
  }

  [[nodiscard]] bool waits_only_for_held_work(double waited) const {
    return waited < open_->seconds / 4 &&
           std::ranges::all_of(
               busy_until_, [&](const auto& busy) { return open_->held_up(busy.first); });
  }

  void see_work(const step& call) {
    const std::uint32_t stream = call.what.stream;
    if (stream == trace::unknown_stream) return;
    if (busy_until_.size() < most_streams) {
      busy_until_[stream] = call.gpu_end_ns != 0 ? call.gpu_end_ns : unknown_end;
    }
    if (!open_ || open_->call.thread != call.what.thread) return;
    if (!open_->held_up(stream)) {
      if (!open_->confirmed) open_.reset();
      return;
    }
    // A blocking copy right after the free is the program collecting its results.
    if (!open_->confirmed && call.is(trace::event_kind::copy) &&
        (!call.what.has(trace::flag::async) ||
         call.what.direction == trace::copy_direction::download)) {
      open_.reset();
      return;
    }
    open_->confirmed = true;
    // The time of copies belongs to the findings about copies.
    if (!call.is(trace::event_kind::copy)) open_->held_seconds += call.gpu_seconds;
  }

  void see_wait(const step& call) {
    if (call.is(trace::event_kind::device_wait)) busy_until_.clear();
    if (call.is(trace::event_kind::stream_wait)) busy_until_.erase(call.what.stream);
    if (!open_ || open_->call.thread != call.what.thread) return;
    const bool for_idle_stream = call.is(trace::event_kind::stream_wait) &&
                                 call.what.stream != trace::unknown_stream &&
                                 open_->held_up(call.what.stream);
    if (!for_idle_stream) close_stall();
  }

  void close_stall() {
    if (open_ && open_->confirmed) {
      stalls_.add(open_->call, open_->seconds);
      overlap_seconds_ += std::min(open_->seconds, open_->held_seconds);
    }
    open_.reset();
  }

  call_group stalls_;
  double overlap_seconds_ = 0;
  // Streams with work that no call has waited for yet.
  std::unordered_map<std::uint32_t, std::int64_t> busy_until_;
  std::optional<stall> open_;
};

}  // namespace

std::unique_ptr<detector> detect_free_stall(const analysis_input& given) {
  return std::make_unique<free_stall_detector>(given);
}

}  // namespace headrace::analysis
