#include "cli/program_argument.hpp"

#include "cli/command.hpp"

namespace headrace::cli {

void add_program_argument(CLI::App& options, std::vector<std::string>& command) {
  options.prefix_command();
  options.footer("The program and its arguments come last: headrace " + options.get_name() +
                 " [OPTIONS] -- ./app ARGUMENTS...");
  options.final_callback([&options, &command] {
    command = options.remaining();
    if (!command.empty() && command[0].starts_with('-')) throw CLI::ExtrasError({command[0]});
    const std::vector<std::string>& rest = words_after_dashes();
    if (!command.empty() && !rest.empty()) command.push_back(rest[0]);
    if (!rest.empty()) command.insert(command.end(), rest.begin() + 1, rest.end());
    if (command.empty()) throw CLI::RequiredError("A program to start");
  });
}

}  // namespace headrace::cli
