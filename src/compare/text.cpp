#include <fmt/format.h>

#include "compare/output.hpp"
#include "text/format.hpp"
#include "text/terminal_text.hpp"

namespace headrace::compare {
namespace {

using os::process_result;
using text::format_seconds;

std::vector<std::vector<std::string>> figures_table(const comparison& compared) {
  std::vector<std::vector<std::string>> rows{{"", "plain", "headrace run"}};
  const auto add = [&](const char* label, auto runs, auto field, auto show) {
    rows.push_back({label, show(spread_of(each_of(compared.plain.*runs, field))),
                    show(spread_of(each_of(compared.accelerated.*runs, field)))});
  };
  const auto time = [](const spread& of) { return format_seconds(of.median); };
  const auto range = [](const spread& of) {
    return fmt::format("{} to {}", format_seconds(of.least), format_seconds(of.most));
  };
  const auto size = [](const spread& of) {
    return text::format_bytes(static_cast<std::uint64_t>(of.median));
  };
  add("Wall time", &side::timed, &process_result::wall_seconds, time);
  add("  spread", &side::timed, &process_result::wall_seconds, range);
  if (compared.on_standby) return rows;
  add("CPU time", &side::timed, &process_result::cpu_seconds, time);
  add("Peak host memory", &side::timed, &process_result::peak_host_bytes, size);
  if (compared.plain.phases.empty()) return rows;
  add("In start-up", &side::phases, &phase_times::startup, time);
  add("In allocation", &side::phases, &phase_times::allocation, time);
  add("In copies", &side::phases, &phase_times::copies, time);
  return rows;
}

std::string check_line(const check& checked) {
  constexpr const char* subjects[] = {"Exit status", "Standard output", "Standard error", ""};
  constexpr const char* outcomes[] = {"same", "DIFFERS", "not verified"};
  const verdict& found = checked.found;
  std::string line =
      fmt::format("  {}{}: ", subjects[static_cast<int>(checked.what)], checked.path);
  if (found.detail == all_empty) return line + found.detail;
  line += outcomes[static_cast<int>(found.result)];
  if (found.compared_tokens + found.masked_tokens != 0) {
    line +=
        fmt::format(" ({} compared, {} masked)", text::format_count(found.compared_tokens, "token"),
                    text::format_count(found.masked_tokens));
  }
  return found.detail.empty() ? line : line + ": " + found.detail;
}

const char* results_line(const comparison& compared) {
  switch (compared.results()) {
    case outcome::same:
      return "The results agree.";
    case outcome::differs:
      return "THE RESULTS DIFFER. Try --no-cache, --no-fast-pin and --no-staged-copies in turn, or "
             "more --runs if that part varies by chance.";
    default:
      if (compared.is_suspicious()) {
        return "The results are not verified: a change appeared only under headrace run, and may "
               "be chance or a timing. If it is in a result, do not use headrace run; more --runs "
               "can tell.";
      }
      return "The results are not verified: have the program print them, or name a file that it "
             "writes with --check.";
  }
}

std::string gain_line(const comparison& compared) {
  const auto [change, ratio] = compared.gain();
  if (change == speed_change::faster) {
    return fmt::format("{:.2f} times faster ({:.2f} to {:.2f}) with: {}", ratio.median, ratio.least,
                       ratio.most, compared.run_command);
  }
  if (change == speed_change::slower) {
    return fmt::format(
        "There is no gain: {:.2f} times slower ({:.2f} to {:.2f}) under headrace run.",
        1 / ratio.median, 1 / ratio.most, 1 / ratio.least);
  }
  const bool too_few = compared.plain.timed.size() < fewest_telling_runs;
  return fmt::format("There is no gain {}: {:.2f} times the plain speed ({:.2f} to {:.2f}).",
                     too_few ? "that so few runs can show" : "beyond noise", ratio.median,
                     ratio.least, ratio.most);
}

}  // namespace

std::string as_text(const comparison& compared) {
  text::terminal_text text;
  text.line(fmt::format("{}: medians of {} each", compared.plain_command,
                        text::format_count(compared.plain.timed.size(), "interleaved run")));
  text.table(figures_table(compared), "lrr");
  if (!compared.plain.phases.empty()) {
    text.line(fmt::format(
        "  The last three are from {} each.",
        text::format_count(compared.plain.phases.size(), "separate, instrumented run")));
  }
  text.blank();
  for (const check& each : compared.checks) text.line(check_line(each));
  if (!compared.plain.extra.empty()) {
    text.line(fmt::format("  These include {} each, made to tell a difference from chance.",
                          text::format_count(compared.plain.extra.size(), "further run")));
  }
  text.blank();
  for (const std::string& warning : compared.warnings) text.paragraph(warning, "Warning: ", 2);
  text.paragraph(results_line(compared));
  // A speed-up with wrong results is nothing to recommend.
  if (compared.results() != outcome::differs) text.line(gain_line(compared));
  return text.take();
}

}  // namespace headrace::compare
