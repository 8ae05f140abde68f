#include "analysis/caveats.hpp"

#include <algorithm>

#include "analysis/analyze.hpp"
#include "analysis/phrases.hpp"
#include "trace/call_names.hpp"

namespace headrace::analysis {
namespace {

// The first reason for a finding is enough, and the source's own comes first.
void add_gaps(result& out, std::initializer_list<const char*> findings, const char* why) {
  for (const char* id : findings) {
    if (std::ranges::find(out.not_checked, id, &trace::gap::what) == out.not_checked.end()) {
      out.not_checked.push_back({id, why});
    }
  }
}

void list_gaps(const analysis_input& given, result& out) {
  const trace::recording& recorded = given.recorded;
  const trace::capabilities& shows = recorded.shows;
  out.not_checked = recorded.gaps;
  if (!shows.calls) {
    add_gaps(
        out,
        {"startup", "alloc-churn", "free-stall", "pin-churn", "pin-unamortized", "pool-threshold"},
        "the trace has no calls, only the GPU's activity");
  }
  if (!shows.timeline) {
    add_gaps(out, {"free-stall", "no-overlap", "pool-threshold"},
             "the trace has totals, but not the order of events");
  }
  if (!shows.gpu_activity) {
    add_gaps(out, {"no-overlap", "managed-faults"}, "the trace lacks the GPU's activity");
    add_gaps(out, {"free-stall"},
             "without the GPU's activity, a stream counts as idle only after a wait for it");
  }
  if (!shows.host_memory_kinds || !shows.copy_sizes || !shows.timeline) {
    add_gaps(out, {"pageable-copy"}, "the trace lacks the sizes or the memory kinds of copies");
  }
  if (!shows.managed_faults) add_gaps(out, {"managed-faults"}, "page faults were not traced");
  if (recorded.devices.empty()) add_gaps(out, {"managed-idle"}, "the trace does not name its GPU");
  if (!shows.from_process_start && shows.calls) {
    add_gaps(out, {"startup"}, "the trace may have begun after part of it");
  }
  if (!shows.allocation_sizes && shows.calls) {
    add_gaps(out, {"allocation sizes"}, "the trace has none, so all blocks count as alike");
  }
  if (!shows.stacks) add_gaps(out, {"call sites"}, "the trace has no call stacks");
  if (!recorded.process) {
    add_gaps(out, {"--warm-start and --connections"},
             "only a trace from headrace record shows whether they are safe");
  }
}

void list_assumptions(const analysis_input& given, result& out) {
  if (!given.costs.measured) {
    out.assumptions.push_back(
        fmt::format("Savings assume {}. Run headrace probe on the machine for its own figures.",
                    given.costs.gpu_name));
  } else {
    out.assumptions.push_back(
        fmt::format("Savings use what headrace probe measured on {}.", given.costs.gpu_name));
  }
  if (!out.totals.wall_known) {
    out.assumptions.emplace_back("The trace lacks the run's length, so what it covers stands in.");
  }
  const bool predicts_blind = std::ranges::any_of(out.findings, [](const finding& found) {
    return found.id.ends_with("-churn") && found.seconds_saved_by_run > 0;
  });
  if (predicts_blind && !given.recorded.shows.allocation_sizes) {
    out.assumptions.emplace_back(
        "The saving from run assumes that freed sizes are asked for again.");
  }
}

void note_cheap_copies(result& out) {
  const totals& sums = out.totals;
  const double copying = std::max(sums.split.copies, sums.gpu_copy_seconds);
  if (sums.uploads + sums.downloads == 0 || copying >= floor_share * sums.wall_seconds) return;
  out.notes.push_back(
      fmt::format("Copies are under 1% of the run ({} of {}), so pinning cannot help.",
                  format_seconds(copying), format_seconds(sums.wall_seconds)));
}

// Large parts of the split that no finding speaks of.
void note_other_calls(result& out) {
  double destroying = 0;
  double mapping = 0;
  for (const call_cost& call : out.calls) {
    if (call.kind == trace::event_kind::context_destroy) destroying += call.own_seconds();
    if (call.kind == trace::event_kind::other_call &&
        trace::call_named(call.name).memory == trace::memory_kind::device) {
      mapping += call.own_seconds();
    }
  }
  if (matters(destroying, out.totals)) {
    out.notes.push_back(fmt::format(
        "Destroying contexts took {}. One that is left alone costs about as much at exit.",
        format_seconds(destroying)));
  }
  const bool is_churn = std::ranges::any_of(out.findings, [](const finding& found) {
    return std::ranges::count(found.measures, "repeated_mappings", &measure::name) > 0;
  });
  if (matters(mapping, out.totals) && !is_churn) {
    out.notes.push_back(fmt::format(
        "Making and removing arrays and virtual-memory mappings took {}. headrace run caches "
        "neither; keep those that are needed again.",
        format_seconds(mapping)));
  }
}

}  // namespace

void add_caveats(const analysis_input& given, result& out) {
  list_gaps(given, out);
  list_assumptions(given, out);
  note_cheap_copies(out);
  note_other_calls(out);
}

}  // namespace headrace::analysis
