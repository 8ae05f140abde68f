#include "accelerate/shared_counters.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "os/files.hpp"

namespace headrace::accelerate {
namespace {

constexpr const char* counters_variable = "HEADRACE_COUNTERS";
constexpr const char* counters_label = "headrace-counters";

counters* map_counters(int descriptor) {
  void* memory = mmap(nullptr, sizeof(counters), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  return memory != MAP_FAILED ? static_cast<counters*>(memory) : nullptr;
}

// The path names a descriptor of the command, so the program inherits none. On another node, or
// once the command has ended, it may name something else, which must not even be opened.
counters* join_counters() {
  const char* path = std::getenv(counters_variable);
  std::array<char, 64> target{};
  if (path == nullptr || readlink(path, target.data(), target.size() - 1) < 0 ||
      !std::string_view(target.data()).starts_with(std::string("/memfd:") + counters_label)) {
    return nullptr;
  }
  const os::file_descriptor file(open(path, O_RDWR | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size != sizeof(counters))
    return nullptr;
  return map_counters(file.get());
}

}  // namespace

shared_counters::shared_counters(bool time_phases) : file_(os::memory_file(counters_label)) {
  counters_ = ftruncate(file_.get(), sizeof(counters)) == 0 ? map_counters(file_.get()) : nullptr;
  if (counters_ == nullptr) throw std::system_error(errno, std::generic_category(), "no counters");
  counters_->time_phases = time_phases;
}

shared_counters::~shared_counters() { munmap(counters_, sizeof(counters)); }

void shared_counters::attach(os::process_options& process) const {
  process.environment[counters_variable] =
      "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get());
}

counters& tally() {
  static constinit counters unread{};
  static counters* const joined = join_counters();
  return joined != nullptr ? *joined : unread;
}

}  // namespace headrace::accelerate
