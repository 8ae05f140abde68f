#include "control/last_call.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string>
#include <string_view>

namespace headrace::control {
namespace {

// A process id, then an address for each `run` that this process has been, the innermost first.
constexpr const char* watchers_variable = "HEADRACE_WATCHERS";

// A watcher that is stopped, or stuck on a full pipe, must not keep the program from ending.
constexpr std::chrono::seconds patience_with_watcher{5};

constinit pid_t watched_process = 0;
constinit std::array<char, 256>
    watcher_addresses{};  // a copy: programs overwrite their environment

// Each address comes after a space.
std::string_view own_watchers() {
  const char* value = std::getenv(watchers_variable);
  const std::string_view text = value != nullptr ? value : "";
  pid_t meant = 0;
  const char* rest = std::from_chars(text.begin(), text.end(), meant).ptr;
  return meant == getpid() ? std::string_view(rest, text.end()) : "";
}

bool call_watcher(std::string_view address, int exit_status) {
  auto* call = static_cast<last_call*>(os::shared_segment::join(address, sizeof(last_call)));
  if (call == nullptr || call->watcher <= 0) return true;
  const std::uint32_t answers = call->answers.get();
  call->exit_status = exit_status;
  ++call->calls;
  if (kill(call->watcher, watcher_signal) == 0) {
    call->answers.await_change(answers, patience_with_watcher);
  }
  return !call->report_failed;
}

}  // namespace

void ask_for_last_call(os::process_options& process, const os::shared_segment& memory) {
  process.environment[watchers_variable] =
      std::to_string(getpid()) + " " + memory.address() + std::string(own_watchers());
}

bool prepare_last_call() noexcept {
  const std::string_view addresses = own_watchers();
  if (addresses.empty()) return false;
  addresses.copy(watcher_addresses.data(), watcher_addresses.size() - 1);
  watched_process = getpid();
  return true;
}

bool owes_last_call() noexcept { return watched_process != 0 && watched_process == getpid(); }

bool make_last_call(std::optional<int> exit_status) noexcept {
  if (!owes_last_call()) return true;
  bool reported = true;
  for (std::string_view rest = watcher_addresses.data(); !rest.empty();) {
    rest.remove_prefix(1);
    const std::string_view address = rest.substr(0, rest.find(' '));
    reported &= call_watcher(address, exit_status ? *exit_status & 0xff : last_call::no_status);
    rest.remove_prefix(address.size());
  }
  return reported;
}

}  // namespace headrace::control
