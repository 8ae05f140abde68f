#include "launch/process/process_handle.hpp"

#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <thread>

#include "launch/process/proc.hpp"
#include "os/files.hpp"

namespace headrace::launch {
namespace {

// The kernel's interface, which is newer than the headers that we build with.
constexpr long pidfd_open_call = 434;
constexpr std::uint64_t pidfd_info_exit = 1U << 3U;
struct pidfd_facts {
  std::uint64_t mask = pidfd_info_exit;
  std::array<std::uint32_t, 13> others{};
  std::int32_t wait_status = 0;
};
static_assert(sizeof(pidfd_facts) == 64);

std::optional<pidfd_facts> facts_of(int pidfd) {
  pidfd_facts facts;
  if (ioctl(pidfd, _IOWR(0xFF, 11, pidfd_facts), &facts) != 0) return std::nullopt;
  return facts;
}

}  // namespace

process_handle::process_handle()
    : id_(getpid()),
      file_(os::above_standard_streams(
          os::file_descriptor(static_cast<int>(syscall(pidfd_open_call, id_, 0))))) {}

bool process_handle::keeps_wait_status() const {
  utsname system{};
  return facts_of(file_.get()) && uname(&system) == 0 && strverscmp(system.release, "6.15") >= 0;
}

std::optional<int> process_handle::wait_status() const {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    // /proc has it until the parent collects it, and the handle from then on.
    const process_status zombie(id_);
    const std::optional<pidfd_facts> facts = facts_of(file_.get());
    if (facts && (facts->mask & pidfd_info_exit) != 0) return facts->wait_status;
    // Both fields read zero to those who may not look.
    if (zombie[process_status::wait_status] != 0 || zombie[process_status::asleep] != 0) {
      return static_cast<int>(zombie[process_status::wait_status]);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return std::nullopt;
}

}  // namespace headrace::launch
