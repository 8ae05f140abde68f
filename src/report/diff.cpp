#include "report/diff.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/analyze.hpp"
#include "report/wording.hpp"
#include "text/format.hpp"

namespace headrace::report {
namespace {

using analysis::call_cost;
using text::format_seconds;

constexpr std::size_t most_calls_shown = 10;

std::string signed_seconds(double seconds) {
  constexpr double rounding = 1e-10;
  if (std::abs(seconds) < rounding) return "0 ms";
  return fmt::format("{}{}", seconds > 0 ? "+" : "", format_seconds(seconds));
}

double own_cost_each(const call_cost& calls) {
  return calls.count == 0 ? 0
                          : std::max(calls.own_seconds(), 0.0) / static_cast<double>(calls.count);
}

// The part that moved furthest the way that the whole did.
cause chief_among(double whole, std::initializer_list<std::pair<cause, double>> parts) {
  const double way = whole < 0 ? -1 : 1;
  return std::ranges::max(parts, {}, [&](const auto& part) { return part.second * way; }).first;
}

void take_apart(call_change& change) {
  const call_cost& before = change.before;
  const call_cost& after = change.after;
  change.by_startup = after.startup_seconds - before.startup_seconds;
  change.by_waiting = after.waiting_seconds - before.waiting_seconds;
  // The calls that both jobs make carry the change in cost, and the rest the change in number.
  change.by_call_cost = (own_cost_each(after) - own_cost_each(before)) *
                        static_cast<double>(std::min(before.count, after.count));
  change.by_call_count = after.own_seconds() - before.own_seconds() - change.by_call_cost;
  change.why = chief_among(change.seconds(), {{cause::startup, change.by_startup},
                                              {cause::call_cost, change.by_call_cost},
                                              {cause::call_count, change.by_call_count},
                                              {cause::waiting, change.by_waiting}});
}

std::vector<call_change> changed_calls(const analysis::job& before, const analysis::job& after) {
  std::map<std::string_view, call_change> by_name;
  for (const call_cost& calls : before.merged.calls) by_name[calls.name].before = calls;
  for (const call_cost& calls : after.merged.calls) by_name[calls.name].after = calls;
  std::vector<call_change> changes;
  for (auto& [name, change] : by_name) {
    change.before.name = change.after.name = name;
    take_apart(change);
    const double moved = std::max(
        {std::abs(change.seconds()), std::abs(change.by_startup), std::abs(change.by_call_cost)});
    if (moved >= analysis::floor_seconds) changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(changes, std::greater(),
                           [](const call_change& each) { return std::abs(each.seconds()); });
  return changes;
}

std::string reason_for(const call_change& change) {
  switch (change.why) {
    case cause::startup:
      return fmt::format("start-up in it: {}, then {}",
                         format_seconds(change.before.startup_seconds),
                         format_seconds(change.after.startup_seconds));
    case cause::call_cost:
      return fmt::format("each call: {}, then {}", format_seconds(own_cost_each(change.before)),
                         format_seconds(own_cost_each(change.after)));
    case cause::call_count:
      return fmt::format("number of calls: {}, then {}", text::format_count(change.before.count),
                         text::format_count(change.after.count));
    default:
      return fmt::format("waiting for the GPU: {}, then {}",
                         format_seconds(change.before.waiting_seconds),
                         format_seconds(change.after.waiting_seconds));
  }
}

const call_change* furthest_by(const diff& compared, double call_change::* part) {
  const bool faster =
      compared.after->merged.totals.wall_seconds < compared.before->merged.totals.wall_seconds;
  const auto found = std::ranges::max_element(compared.calls, {}, [&](const call_change& each) {
    return faster ? -(each.*part) : each.*part;
  });
  return found == compared.calls.end() ? nullptr : &*found;
}

std::string explain_startup(const diff& compared) {
  std::string said =
      fmt::format("Start-up explains it, not the calls themselves: it takes {} in A and {} in B.",
                  format_seconds(compared.before->merged.totals.split.startup),
                  format_seconds(compared.after->merged.totals.split.startup));
  const call_change* billed = furthest_by(compared, &call_change::by_startup);
  if (billed != nullptr && billed->before.count > 1 && billed->after.count > 1) {
    said += fmt::format(
        " It is billed to the first {}; apart from it, a call takes {} in A and {} in B.",
        billed->after.name, format_seconds(own_cost_each(billed->before)),
        format_seconds(own_cost_each(billed->after)));
  }
  return said + " A process pays it once.";
}

std::string explain_cause(const diff& compared) {
  const call_change* slower = furthest_by(compared, &call_change::by_call_cost);
  const call_change* more = furthest_by(compared, &call_change::by_call_count);
  if (compared.why == cause::startup) return explain_startup(compared);
  if (compared.why == cause::call_cost && slower != nullptr) {
    return fmt::format(
        "The calls themselves explain it, not start-up: a {} takes {} in A and {} "
        "in B.",
        slower->after.name, format_seconds(own_cost_each(slower->before)),
        format_seconds(own_cost_each(slower->after)));
  }
  if (compared.why == cause::call_count && more != nullptr) {
    return fmt::format("The number of calls explains it, not start-up: A calls {} {} and B {}.",
                       more->after.name, text::format_count(more->before.count, "time"),
                       text::format_count(more->after.count, "time"));
  }
  if (compared.why == cause::waiting) {
    const analysis::totals& a = compared.before->merged.totals;
    const analysis::totals& b = compared.after->merged.totals;
    return fmt::format(
        "The GPU's work explains it, not start-up: kernels take {} in A and {} in B, and copies {} "
        "and {}.",
        format_seconds(a.gpu_kernel_seconds), format_seconds(b.gpu_kernel_seconds),
        format_seconds(a.gpu_copy_seconds), format_seconds(b.gpu_copy_seconds));
  }
  if (compared.why == cause::outside_cuda) return "Time outside CUDA explains it, not start-up.";
  return "The two take about as long as each other.";
}

// A trace without calls still has the split, so the cause comes from that where it can.
cause overall_cause(const diff& compared) {
  const analysis::totals& before = compared.before->merged.totals;
  const analysis::totals& after = compared.after->merged.totals;
  double cost = 0;
  double count = 0;
  double waiting = 0;
  for (const call_change& each : compared.calls) {
    cost += each.by_call_cost;
    count += each.by_call_count;
    waiting += each.by_waiting;
  }
  const double floor =
      std::max(analysis::floor_seconds,
               analysis::floor_share * std::min(before.wall_seconds, after.wall_seconds));
  const double outside = after.split.outside_cuda - before.split.outside_cuda;
  if (compared.before->merged.calls.empty() || compared.after->merged.calls.empty()) {
    waiting = after.split.kernel_wait + after.split.copies - before.split.kernel_wait -
              before.split.copies;
  }
  const double change = after.wall_seconds - before.wall_seconds;
  if (std::abs(change) < floor) return cause::none;
  return chief_among(change, {{cause::startup, after.split.startup - before.split.startup},
                              {cause::call_cost, cost},
                              {cause::call_count, count},
                              {cause::waiting, waiting},
                              {cause::outside_cuda, outside}});
}

void list_findings_only_in(const analysis::job& one, const analysis::job& other, const char* label,
                           diff& compared) {
  std::vector<std::string_view> ids;
  for (const analysis::finding& found : one.merged.findings) {
    const auto& others = other.merged.findings;
    if (std::ranges::find(others, found.id, &analysis::finding::id) == others.end()) {
      ids.emplace_back(found.id);
    }
  }
  if (ids.empty()) return;
  compared.verdict.push_back(fmt::format("Found only in {}: {}.", label, fmt::join(ids, ", ")));
}

}  // namespace

const char* name_of(cause why) {
  constexpr const char* names[] = {"none",       "startup", "call-cost",
                                   "call-count", "waiting", "outside-cuda"};
  return names[static_cast<int>(why)];
}

diff compare(const analysis::job& before, const analysis::job& after) {
  diff compared{.before = &before, .after = &after, .calls = changed_calls(before, after)};
  const analysis::totals& a = before.merged.totals;
  const analysis::totals& b = after.merged.totals;
  for (const split_part& part : split_parts) {
    if (part.is_handling)
      compared.handling_seconds += b.split.*part.seconds - a.split.*part.seconds;
  }
  compared.why = overall_cause(compared);

  if (compared.why != cause::none) {
    const double change = b.wall_seconds - a.wall_seconds;
    compared.verdict.push_back(fmt::format(
        "B takes {} {} than A.", format_seconds(std::abs(change)), change < 0 ? "less" : "longer"));
  }
  compared.verdict.push_back(explain_cause(compared));
  list_findings_only_in(before, after, "A", compared);
  list_findings_only_in(after, before, "B", compared);
  if (before.worst().format != after.worst().format || a.wall_known != b.wall_known) {
    compared.verdict.emplace_back("The two were recorded differently, which moves times too.");
  }
  if (before.processes.size() != after.processes.size()) {
    compared.verdict.push_back(
        fmt::format("Times are sums over {} in A and {} in B.",
                    text::format_count(before.processes.size(), "process", "processes"),
                    after.processes.size()));
  }
  return compared;
}

std::vector<std::vector<std::string>> parts_table(const diff& compared) {
  const analysis::totals& a = compared.before->merged.totals;
  const analysis::totals& b = compared.after->merged.totals;
  std::vector<std::vector<std::string>> rows{{"", "A", "B", "Change"}};
  const auto add = [&](const char* label, double before, double after) {
    rows.push_back(
        {label, format_seconds(before), format_seconds(after), signed_seconds(after - before)});
  };
  for (const split_part& part : split_parts) {
    add(part.label, a.split.*part.seconds, b.split.*part.seconds);
  }
  add("In all", a.wall_seconds, b.wall_seconds);
  return rows;
}

std::vector<std::vector<std::string>> calls_table(const diff& compared) {
  std::vector<std::vector<std::string>> rows{{"Call", "A", "B", "Change", "Mostly"}};
  for (const call_change& each : compared.calls) {
    if (rows.size() > most_calls_shown) break;
    rows.push_back({each.after.name, format_seconds(each.before.total_seconds),
                    format_seconds(each.after.total_seconds), signed_seconds(each.seconds()),
                    reason_for(each)});
  }
  return rows;
}

}  // namespace headrace::report
