#include "cli/run_options.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/driver_holder.hpp"
#include "cli/launch.hpp"

namespace headrace::cli {
namespace {

using policy::setting;
using policy::settings;

constexpr const char* run_library = "libheadrace_run.so";

template <class Type>
bool is_of_type(const setting& which) {
  return std::holds_alternative<Type settings::*>(which.member);
}

}  // namespace

void run_options::declare(CLI::App& options) {
  for (const setting& each : policy::all_settings()) {
    const std::string flag = std::string("--") + each.flag;
    if (is_of_type<bool>(each)) {
      options.add_flag_callback(flag, [this, &each] { given_[each.variable] = "1"; }, each.help);
      continue;
    }
    const auto store = [this, &each](const CLI::results_t& values) {
      const bool bare = values.empty() || values.back().empty();
      given_[each.variable] = !bare ? values.back() : each.implied != nullptr ? each.implied : "";
      return true;
    };
    CLI::Option* option = options.add_option(flag, CLI::callback_t(store), each.help);
    option->type_name(is_of_type<int>(each)           ? "N"
                      : is_of_type<std::string>(each) ? "NAME"
                                                      : "SIZE");
    if (each.implied != nullptr) option->expected(0, 1);
  }
  options
      .add_flag("--hold-driver", hold_driver_,
                "Keep the driver started in a second process: for scripts that start many short "
                "programs, and programs that load slowly")
      ->envname("HEADRACE_HOLD_DRIVER");
}

settings run_options::resolve() const {
  settings chosen;
  for (const setting& each : policy::all_settings()) {
    const auto flag = given_.find(each.variable);
    const bool by_flag = flag != given_.end();
    const char* text = by_flag ? flag->second.c_str() : std::getenv(each.variable);
    if (text == nullptr || (!by_flag && *text == '\0')) continue;
    const std::string expected = each.assign(chosen, text);
    if (expected.empty()) continue;
    throw command_error(exit_usage, by_flag ? fmt::format("--{}: {}", each.flag, expected)
                                            : fmt::format("{}: {}", each.variable, expected));
  }
  if (!chosen.warm_start &&
      (given_.contains("HEADRACE_WARM_PROGRAM") || given_.contains("HEADRACE_WARM_DEVICE"))) {
    throw command_error(exit_usage, "--warm-program and --warm-device need --warm-start");
  }
  return chosen;
}

void run_options::accelerate(os::process_options& process) const {
  static_cast<void>(resolve());
  for (const auto& [variable, value] : given_) process.environment[variable] = value;
  preload(process, run_library);
}

os::process_result run_options::launch(const os::process_options& process) const {
  if (!hold_driver_) return cli::launch(process);
  const auto began = std::chrono::steady_clock::now();
  driver_holder holder;
  os::process_result ended = cli::launch(process);
  ended.cpu_seconds += holder.release();
  ended.wall_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return ended;
}

void run_options::observe_only(os::process_options& process) {
  for (const setting& each : policy::all_settings()) {
    const bool off_switch = std::string_view(each.flag).starts_with("no-");
    process.environment[each.variable] =
        off_switch ? std::optional<std::string>("1") : std::nullopt;
  }
  preload(process, run_library);
}

std::vector<std::string> run_options::as_arguments() const {
  std::vector<std::string> words;
  for (const setting& each : policy::all_settings()) {
    const auto flag = given_.find(each.variable);
    if (flag == given_.end()) continue;
    words.push_back(std::string("--") + each.flag);
    if (!is_of_type<bool>(each)) words.push_back(flag->second);
  }
  if (hold_driver_) words.emplace_back("--hold-driver");
  return words;
}

}  // namespace headrace::cli
