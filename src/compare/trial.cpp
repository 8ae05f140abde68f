#include "compare/trial.hpp"

#include <fmt/format.h>

#include <csignal>

#include "compare/replayed_input.hpp"
#include "compare/snapshot.hpp"
#include "compare/standby_side.hpp"
#include "control/shared_counters.hpp"
#include "driver/device_files.hpp"
#include "launch/command_error.hpp"
#include "launch/outcome.hpp"
#include "launch/preload.hpp"
#include "launch/summary.hpp"
#include "text/notice.hpp"
#include "text/shell.hpp"

namespace headrace::compare {
namespace {

enum class variant { plain, accelerated };

// Rounds that are added, a batch at a time, while a difference could be chance. One is enough for a
// clock that ticked before the last run.
constexpr int extra_batches[] = {1, 2, 6, 9};

// What the compared runs of one side printed and wrote.
struct side_outputs {
  std::vector<snapshot> output;
  std::vector<snapshot> errors;
  std::vector<std::vector<snapshot>> files;
};

os::process_result unless_stopped(const os::process_result& ended) {
  for (const int request : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (ended.signal_received == request) os::die_by(request);
  }
  return ended;
}

class trial {
 public:
  explicit trial(const trial_plan& plan) : plan_(plan) {
    for (side_outputs& each : outputs_) each.files.resize(plan.checked_files.size());
  }

  comparison run() {
    const policy::settings chosen = plan_.settings.resolve();
    run_in_the_open();
    const control::shared_counters first_done;
    run_quietly(variant::accelerated, &first_done);
    if (chosen.standby) standby_.emplace(plan_.settings);
    in_turns(plan_.runs,
             [this](variant which) { side_of(which).timed.push_back(run_compared(which)); });
    in_turns(phase_runs_, [this](variant which) { run_instrumented(which); });
    judge_outputs();
    for (const int rounds : extra_batches) {
      if (result_.needs_more_runs()) run_extra(rounds);
    }

    result_.warnings = launch::warning_lines(*first_done, chosen);
    result_.on_standby = standby_.has_value();
    if (standby_ && first_done->processes > 0 && !standby_->has_waited()) {
      result_.warnings.emplace_back("no run was started ahead; headrace run --standby says why.");
    }
    if (first_done->processes == 0) result_.plain.phases = result_.accelerated.phases = {};
    return std::move(result_);
  }

 private:
  struct finished_run {
    os::file_descriptor output = scratch_file();
    os::file_descriptor errors = scratch_file();
    os::process_result ended;
  };

  void run_in_the_open() {
    os::process_options process{plan_.program};
    process.output = plan_.output;
    launch::preload(process, "");
    os::process_result ended;
    input_.first_run([&](int input) {
      process.input = input;
      ended = unless_stopped(os::run_process(process));
    });
    if (ended.signal == SIGPIPE) os::die_by(SIGPIPE);
    if (ended.succeeded()) return;
    const std::string missing = launch::missing_driver_or_gpu();
    if (missing.empty()) return;
    throw launch::command_error(
        ended.signal != 0 ? 128 + ended.signal : ended.exit_code,
        fmt::format("the program failed with {}; {}", describe_ending(ended), missing));
  }

  // A plain run has the library loaded only if there is something to count.
  finished_run run_quietly(variant which, const control::shared_counters* counted) {
    plan_.on_progress(static_cast<double>(runs_done_++) / runs_planned_);
    finished_run run;
    os::process_options process{
        plan_.program, {}, input_.rewound(), run.output.get(), run.errors.get()};
    if (which == variant::accelerated && standby_) {
      standby_->wrap(process);
      run.ended = unless_stopped(os::run_process(process));
      return run;
    }
    if (which == variant::accelerated) {
      plan_.settings.accelerate(process);
    } else if (counted != nullptr) {
      launch::requested_settings::observe_only(process);
    } else {
      launch::preload(process, "");
    }
    if (counted != nullptr) counted->attach(process);
    const bool with_settings = which == variant::accelerated && counted != nullptr;
    run.ended = unless_stopped(with_settings ? plan_.settings.execute(process, **counted)
                                             : os::run_process(process));
    if (counted != nullptr && (*counted)->quick_exits > 0) driver::await_keepers();
    return run;
  }

  // The side that goes first alternates, so that drift and what one run leaves warm favour neither.
  static void in_turns(int rounds, const std::function<void(variant)>& run_one) {
    for (int round = 0; round < rounds; ++round) {
      run_one(round % 2 == 0 ? variant::plain : variant::accelerated);
      run_one(round % 2 == 0 ? variant::accelerated : variant::plain);
    }
  }

  os::process_result run_compared(variant which) {
    if (standby_ && which == variant::plain) standby_->stop();
    if (standby_ && which == variant::accelerated) {
      standby_->make_ready([this] {
        ++runs_planned_;
        const control::shared_counters unread;
        run_quietly(variant::accelerated, &unread);
      });
    }
    const std::vector<watched_file> watched(plan_.checked_files.begin(), plan_.checked_files.end());
    const control::shared_counters done;  // counting is part of what `run` costs
    const finished_run run = run_quietly(which, which == variant::accelerated ? &done : nullptr);
    side_outputs& kept = outputs_of(which);
    kept.output.push_back(store_.take(run.output.get()));
    kept.errors.push_back(store_.take(run.errors.get()));
    for (std::size_t at = 0; at < watched.size(); ++at) {
      kept.files[at].push_back(watched[at].take(store_));
    }
    return run.ended;
  }

  // The plain run goes last. The very first was plain too, so whatever changes with time alone,
  // like the date, then changes between plain runs.
  void run_extra(int rounds) {
    runs_planned_ += 2 * rounds;
    for (int round = 0; round < rounds; ++round) {
      for (const variant which : {variant::accelerated, variant::plain}) {
        side_of(which).extra.push_back(run_compared(which));
      }
    }
    judge_outputs();
  }

  void run_instrumented(variant which) {
    const control::shared_counters done(true);
    run_quietly(which, &done);
    side_of(which).phases.push_back({control::seconds_in(done->startup_nanoseconds),
                                     control::seconds_in(done->allocation_nanoseconds),
                                     control::seconds_in(done->copy_nanoseconds)});
  }

  void judge_outputs() {
    using enum check::subject;
    const side_outputs& plain = outputs_of(variant::plain);
    const side_outputs& accelerated = outputs_of(variant::accelerated);
    result_.checks = {
        {exit_status, compare_endings(result_.plain, result_.accelerated)},
        {standard_output, store_.judge(plain.output, accelerated.output)},
        {standard_error, store_.judge(plain.errors, accelerated.errors, text::notice_prefix)}};
    for (std::size_t at = 0; at < plan_.checked_files.size(); ++at) {
      result_.checks.push_back(
          {file, store_.judge(plain.files[at], accelerated.files[at]), plan_.checked_files[at]});
    }
  }

  side_outputs& outputs_of(variant which) { return outputs_[static_cast<int>(which)]; }

  side& side_of(variant which) {
    return which == variant::plain ? result_.plain : result_.accelerated;
  }

  const trial_plan& plan_;
  replayed_input input_;
  snapshot_store store_;
  int runs_done_ = 1;
  std::optional<standby_side> standby_;
  // A whole command keeps its counters to itself.
  int phase_runs_ = plan_.settings.resolve().standby ? 0 : plan_.phase_runs;
  int runs_planned_ = 2 * (1 + plan_.runs + phase_runs_);
  side_outputs outputs_[2];
  comparison result_;
};

}  // namespace

comparison run_trial(const trial_plan& plan) {
  comparison result = trial(plan).run();
  std::vector<std::string> words = plan.settings.as_arguments();
  words.insert(words.begin(), {"headrace", "run"});
  result.plain_command = text::shell_command(plan.program);
  result.run_command = text::shell_command(words) + " -- " + result.plain_command;
  return result;
}

}  // namespace headrace::compare
