#include "launch/driver_holder.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "driver/api.hpp"
#include "launch/process/helper.hpp"
#include "os/files.hpp"
#include "os/process.hpp"

namespace headrace::launch {
namespace {

[[noreturn]] void hold_until_closed(int lifeline) {
  become_helper("headrace-hold", {lifeline});
  if (const auto* cu = driver::try_cu(); cu != nullptr && cu->cuInit(0) == CUDA_SUCCESS) {
    char unused = 0;
    while (read(lifeline, &unused, 1) < 0 && errno == EINTR) {
    }
  }
  _exit(0);
}

}  // namespace

driver_holder::driver_holder() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const os::file_descriptor watched = os::above_standard_streams(os::file_descriptor(ends[0]));
  lifeline_ = os::above_standard_streams(os::file_descriptor(ends[1]));
  child_ = fork();
  if (child_ == 0) hold_until_closed(watched.get());
}

double driver_holder::release() {
  lifeline_ = {};
  if (child_ <= 0) return 0;
  rusage usage{};
  while (wait4(child_, nullptr, 0, &usage) < 0 && errno == EINTR) {
  }
  child_ = -1;
  return os::cpu_seconds_in(usage);
}

}  // namespace headrace::launch
