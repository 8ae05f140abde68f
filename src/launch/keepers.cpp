#include "launch/keepers.hpp"

#include <fmt/format.h>

#include <chrono>
#include <filesystem>
#include <thread>

#include "driver/device_files.hpp"
#include "os/files.hpp"

namespace headrace::launch {
namespace {

bool is_live_keeper(const std::filesystem::path& process) {
  const std::string status = os::read_file(process / "stat").value_or("");
  const std::string name = fmt::format(" ({}) ", driver::keeper_name);
  const std::size_t at = status.find(name);
  return at != std::string::npos && status[at + name.size()] != 'Z';
}

}  // namespace

void await_keepers() {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  std::error_code gone;
  for (std::filesystem::directory_iterator entry("/proc", gone), end; entry != end;
       entry.increment(gone)) {
    while (is_live_keeper(entry->path()) && std::chrono::steady_clock::now() < limit) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

}  // namespace headrace::launch
