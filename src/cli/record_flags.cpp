#include "cli/record_flags.hpp"

#include "cli/command.hpp"
#include "control/record_variables.hpp"

namespace headrace::cli {

void add_record_flags(CLI::App& app, launch::record_options& options) {
  app.add_flag("-f,--force", options.force, "Replace existing traces")->envname("HEADRACE_FORCE");
  app.add_option("--cupti", options.cupti,
                 "The CUPTI library, which shows the GPU's side of the run, or `off`")
      ->type_name("FILE")
      ->envname(control::record_variable::cupti);
  app.add_flag("--no-stacks", options.no_stacks, "Take no call stacks, and so name no lines")
      ->envname(control::record_variable::no_stacks);
}

}  // namespace headrace::cli
