#include "cli/json_output.hpp"

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/output_file.hpp"

namespace headrace::cli {
namespace {

constexpr const char* json_variable = "HEADRACE_JSON";

}  // namespace

void json_output::declare(CLI::App& options) {
  options.add_option("--json", path_, "Write the result as JSON; - is standard output")
      ->envname(json_variable)
      ->type_name("FILE");
}

void json_output::check_writable() const {
  if (!wanted()) return;
  output_file::check(path_);
  output_file::claim(path_, json_variable);
}

std::string json_output::text_of(const nlohmann::ordered_json& result) {
  return result.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

void json_output::write(const nlohmann::ordered_json& result) const {
  if (wanted()) output_file::write(path_, text_of(result));
}

}  // namespace headrace::cli
