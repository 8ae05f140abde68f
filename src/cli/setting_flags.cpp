#include "cli/setting_flags.hpp"

#include "cli/command.hpp"

namespace headrace::cli {

namespace {

CLI::Option* add_setting_flag(CLI::App& options, const policy::setting& which,
                              launch::requested_settings& requested) {
  if (which.holds<bool>()) {
    return options.add_flag_callback(
        which.as_typed(), [&] { requested.give(which, "1"); }, which.help);
  }
  const auto store = [&](const CLI::results_t& values) {
    const bool bare = values.empty() || values.back().empty();
    requested.give(which, !bare ? values.back() : which.implied != nullptr ? which.implied : "");
    return true;
  };
  CLI::Option* option = options.add_option(which.as_typed(), CLI::callback_t(store), which.help);
  option->type_name(which.holds<int>() ? "N" : which.holds<std::string>() ? "NAME" : "SIZE");
  if (which.implied != nullptr) option->expected(0, 1);
  return option;
}

}  // namespace

void add_setting_flags(CLI::App& options, launch::requested_settings& requested) {
  for (const policy::setting& each : policy::all_settings()) {
    CLI::Option* option = add_setting_flag(options, each, requested);
    if (each.for_command) option->envname(each.variable);
  }
}

}  // namespace headrace::cli
