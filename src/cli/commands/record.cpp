#include <fmt/format.h>

#include <memory>

#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/recording.hpp"
#include "control/record_variables.hpp"
#include "text/format.hpp"
#include "text/notice.hpp"
#include "text/printable.hpp"
#include "trace/destination.hpp"

namespace headrace::cli {
namespace {

void say_what_is_next(const record_options& options, const recorded_run& run) {
  const trace::destination place(options.output, trace::job_rank::of_this_process());
  std::vector<std::string> next = {"headrace", "report"};
  if (place.is_folder()) {
    next.push_back(options.output);
  } else {
    const std::filesystem::path as_given = std::filesystem::path(options.output).parent_path();
    for (const auto& trace : run.traces) next.push_back(as_given / trace.filename());
  }
  text::verbatim_notice(
      fmt::format("recorded {}{}. Next:\n  {}", text::format_count(run.events, "event"),
                  run.traces.size() > 1 ? fmt::format(" from {} processes", run.traces.size()) : "",
                  text::printable(shell_quoted(next))));
}

int run_record(const record_options& options) {
  const recorded_run run = record_program(options);
  // A job needs these lines once, not from every rank.
  const bool speaks = trace::job_rank::of_this_process().value_or(trace::job_rank()).rank == 0;
  if (speaks && !run.traces.empty()) say_what_is_next(options, run);
  return pass_on(run.process);
}

action declare_record(CLI::App& app) {
  auto options = std::make_shared<record_options>(record_options{.output = "headrace.hrt"});
  app.add_option("-o,--output", options->output,
                 "The trace to write, or a folder for one from each process or rank")
      ->type_name("FILE|DIR")
      ->envname(control::record_variable::output)
      ->capture_default_str();
  add_record_options(app, *options);
  add_program_argument(app, options->command);
  return [options] { return run_record(*options); };
}

const registration record_command({40, "record", "Write a trace of a program's CUDA calls",
                                   declare_record});

}  // namespace
}  // namespace headrace::cli
