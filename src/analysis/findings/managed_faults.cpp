// managed-faults: kernels that stand still while managed pages arrive one fault at a time.

#include <algorithm>

#include "analysis/findings/detector.hpp"
#include "analysis/phrases.hpp"
#include "analysis/timing/intervals.hpp"

namespace headrace::analysis {
namespace {

class managed_faults_detector final : public detector {
 public:
  explicit managed_faults_detector(const analysis_input& given)
      : detector(given), faults_(given.new_call_group()), blocks_(given.new_call_group()) {}

  void see(const step& current) override {
    const trace::event& what = current.what;
    if (current.is(trace::event_kind::gpu_fault)) {
      serving_.forget_before(what.start_ns);
      faults_.add(what, to_seconds(serving_.add(what.start_ns, what.end_ns)));
    } else if (current.is(trace::event_kind::allocate) &&
               what.memory == trace::memory_kind::managed) {
      // Faults have no stack, so the lines to show are those that allocate, largest first.
      blocks_.add(what, as_number(what.bytes));
    }
    count(what, what.count);
  }

  void see_total(const summary_step& total) override {
    if (total.sum.is(trace::event_kind::gpu_fault)) faults_.add_total(1, total.sum.gpu_seconds, 0);
    count(total.sum.what, total.row->count);
  }

  conclusion conclude(const timing& timed) override {
    if (faults_.seconds() == 0) return {};
    finding found = faults_.to_finding(given_.recorded);
    found.evidence = {
        fmt::format("The GPU spent {} on {}", format_seconds(found.seconds_lost),
                    format_count(fault_groups_, "group of page faults", "groups of page faults"))};
    const double kernel_seconds = timed.totals.gpu_kernel_seconds;
    if (kernel_seconds > 0) found.seconds_lost = std::min(found.seconds_lost, kernel_seconds);
    found.evidence[0] += kernel_seconds > 0
                             ? fmt::format(", in {} of kernels.", format_seconds(kernel_seconds))
                             : ".";
    found.measures = {{"fault_groups", as_number(fault_groups_)},
                      {"cpu_faults", as_number(cpu_faults_)},
                      {"migrated_bytes", as_number(migrated_bytes_)},
                      {"kernel_seconds", kernel_seconds}};
    if (migrations_ > 0 && migrated_bytes_ > 0) {
      const double prefetching = given_.costs.upload.pinned.seconds_for(migrated_bytes_);
      found.seconds_saved = std::max(found.seconds_lost - prefetching, 0.0);
      found.evidence.push_back(
          fmt::format("{} moved to the GPU in pieces of {}; in one go it would take about {}.",
                      format_bytes(migrated_bytes_), format_bytes(migrated_bytes_ / migrations_),
                      format_seconds(prefetching)));
    }
    found.sites = blocks_.sites_sharing(given_.recorded, found.seconds_lost);
    found.fix =
        "Call cudaMemPrefetchAsync on the buffers before the kernel, or keep them in a "
        "headrace::mirror or headrace::managed_buffer.";
    const bool prefetch = given_.replay.applies() && !given_.eager_managed &&
                          matters(found.seconds_lost, timed.totals);
    if (prefetch) {
      found.seconds_saved_by_run = found.seconds_saved.value_or(0);
      found.fix = "headrace run --prefetch, if the kernels' arguments point into those buffers. " +
                  found.fix;
    }
    return {.found = std::move(found), .advises_prefetch = prefetch};
  }

 private:
  void count(const trace::event& what, std::uint64_t times) {
    if (what.kind == trace::event_kind::gpu_fault) fault_groups_ += times;
    if (what.kind == trace::event_kind::cpu_fault) cpu_faults_ += times;
    if (what.kind == trace::event_kind::gpu_migration &&
        what.direction != trace::copy_direction::download) {
      migrations_ += times;
      migrated_bytes_ += what.bytes;
    }
  }

  call_group faults_;
  call_group blocks_;
  busy_time serving_;
  std::uint64_t fault_groups_ = 0;
  std::uint64_t cpu_faults_ = 0;
  std::uint64_t migrations_ = 0;
  std::uint64_t migrated_bytes_ = 0;
};

}  // namespace

std::unique_ptr<detector> detect_managed_faults(const analysis_input& given) {
  return std::make_unique<managed_faults_detector>(given);
}

}  // namespace headrace::analysis
