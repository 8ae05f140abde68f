#include <csignal>
#include <memory>
#include <nlohmann/json.hpp>

#include "accelerate/notice.hpp"
#include "accelerate/shared_counters.hpp"
#include "cli/command.hpp"
#include "cli/json_output.hpp"
#include "cli/launch.hpp"
#include "cli/run_options.hpp"
#include "cli/run_summary.hpp"

namespace headrace::cli {
namespace {

struct run_command {
  run_options techniques;
  bool quiet = false;
  json_output json;
  std::vector<std::string> program;
};

nlohmann::ordered_json run_as_json(const run_command& asked, const os::process_result& ended,
                                   const accelerate::counters& done,
                                   const std::vector<std::string>& warnings) {
  using json = nlohmann::ordered_json;
  return {{"schema", 1},
          {"command", asked.program},
          {"exit_status", ended.signal == 0 ? json(ended.exit_code) : json()},
          {"signal", ended.signal != 0 ? json(ended.signal) : json()},
          {"wall_seconds", ended.wall_seconds},
          {"cuda_processes", done.processes.load()},
          {"used_profile", done.used_profile.load()},
          {"warm_starts", done.warm_starts.load()},
          {"device_allocations", done.device_allocations.load()},
          {"device_reuses", done.device_reuses.load()},
          {"pinned_allocations", done.pinned_allocations.load()},
          {"pinned_reuses", done.pinned_reuses.load()},
          {"fast_pins", done.fast_pins.load()},
          {"fast_pin_bytes", done.fast_pin_bytes.load()},
          {"staged_copies", done.staged_copies.load()},
          {"staged_bytes", done.staged_bytes.load()},
          {"prefetches", done.prefetches.load()},
          {"prefetch_bytes", done.prefetch_bytes.load()},
          {"warnings", warnings}};
}

int run_program(const run_command& asked) {
  const accelerate::settings chosen = asked.techniques.resolve();
  asked.json.check_writable();
  os::process_options process{asked.program};
  if (asked.json.takes_standard_output()) process.output = STDERR_FILENO;
  asked.techniques.accelerate(process);
  const accelerate::shared_counters done;
  done.attach(process);

  const os::process_result ended = asked.techniques.launch(process);

  // A closed pipe on our side must not replace the program's exit status.
  std::signal(SIGPIPE, SIG_IGN);
  const std::vector<std::string> warnings = run_warnings(*done, chosen);
  for (const std::string& line : warnings) accelerate::notice(line);
  if (!asked.quiet) {
    for (const std::string& line : run_summary(*done, chosen)) accelerate::notice(line);
  }
  try {
    asked.json.write(run_as_json(asked, ended, *done, warnings));
  } catch (const command_error& failure) {
    if (ended.succeeded()) throw;
    accelerate::notice(failure.what());
  }
  return pass_on(ended);
}

action declare_run(CLI::App& options) {
  const auto asked = std::make_shared<run_command>();
  asked->techniques.declare(options);
  options
      .add_flag("-q,--quiet", asked->quiet, "Do not say what was done; warnings are still given")
      ->envname("HEADRACE_QUIET");
  asked->json.declare(options);
  add_program_argument(options, asked->program);
  return [asked] { return run_program(*asked); };
}

const registration run_registration({10, "run", "Run an unmodified CUDA program faster",
                                     declare_run});

}  // namespace
}  // namespace headrace::cli
