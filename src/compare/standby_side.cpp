#include "compare/standby_side.hpp"

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <utility>

#include "os/temporary_file.hpp"

namespace headrace::compare {
namespace {

std::string new_private_folder() {
  std::string path = os::temporary_folder() + "/headrace-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + path);
  }
  return path;
}

}  // namespace

standby_side::standby_side(const launch::requested_settings& settings)
    : flags_(settings.as_arguments()), path_(new_private_folder()), folder_(path_) {}

standby_side::~standby_side() {
  stop();
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void standby_side::wrap(os::process_options& process) const {
  std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe"), "run", "--quiet"};
  words.insert(words.end(), flags_.begin(), flags_.end());
  words.emplace_back("--");
  process.command.insert(process.command.begin(), words.begin(), words.end());
  process.environment[launch::standby_folder_variable] = path_;
  process.environment["HEADRACE_JSON"] = std::nullopt;
  process.environment["HEADRACE_STANDBY_IDLE"] = "10";  // in case we are killed
}

void standby_side::make_ready(const std::function<void()>& run_once) {
  if (!std::exchange(started_, true)) run_once();
  const auto until = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  for (const launch::place& each : folder_.for_programs()) {
    while (each.owner() != 0 && std::chrono::steady_clock::now() < until) {
      if (const auto record = each.read(); record && record->ready) {
        has_waited_ = true;
        break;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  // The run before may still be in its teardown.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

void standby_side::stop() {
  if (std::exchange(started_, false)) folder_.stop_all();
}

}  // namespace headrace::compare
