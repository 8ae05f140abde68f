#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <functional>
#include <string>
#include <vector>

#include "launch/command_error.hpp"

namespace headrace::cli {

using launch::command_error;
using launch::exit_failure;
using launch::exit_usage;

/// Does a command's work once its options are parsed, and returns the exit status.
using action = std::function<int()>;

/// A subcommand. Each file under commands/ defines one, as a `registration`.
struct command {
  int position;  ///< in the help text
  const char* name;
  const char* summary;
  action (*declare)(CLI::App& options);
};

std::vector<command>& commands();

/// The command line from the first `--` on, if the command starts a program. These words belong to
/// that program, so they are kept from the parser, which would give some of them a meaning.
std::vector<std::string>& words_after_dashes();

struct registration {
  explicit registration(const command& added) { commands().push_back(added); }
};

}  // namespace headrace::cli
