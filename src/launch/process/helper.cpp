#include "launch/process/helper.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>

#include "launch/process/proc.hpp"
#include "os/files.hpp"

namespace headrace::launch {
namespace {

// Keeps the number taken, or a file that is opened later would receive what is printed.
void silence_descriptor(int number) {
  close(number);
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (null < 0 || null == number) return;
  dup2(null, number);
  close(null);
}

void replace_command_line(std::string_view name) {
  const process_status self(getpid());
  const std::uint64_t start = self[process_status::arguments_start];
  if (start != reinterpret_cast<std::uintptr_t>(program_invocation_name)) return;
  const std::size_t bytes = self[process_status::arguments_end] - start;
  std::memset(program_invocation_name, 0, bytes);
  name.copy(program_invocation_name, bytes - 1);
}

}  // namespace

void close_inherited_descriptors(const std::vector<int>& kept) {
  const auto is_kept = [&](int number) { return std::ranges::find(kept, number) != kept.end(); };
  // These first, which leaves a number for the listing under any `ulimit -n`.
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!is_kept(number)) close(number);
  }
  for (const int number : numbers_in("/proc/self/fd")) {
    if (!is_kept(number)) close(number);
  }
}

void become_helper(const char* name, const std::vector<int>& kept) {
  sigset_t all{};
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  close_inherited_descriptors(kept);
  prctl(PR_SET_NAME, name);
  replace_command_line(name);
}

borrowed_errors::borrowed_errors() {
  if (fstat(STDERR_FILENO, &file_) != 0) {
    silence_descriptor(STDERR_FILENO);
    return;
  }
  following_ = S_ISFIFO(file_.st_mode) || S_ISSOCK(file_.st_mode);
}

bool borrowed_errors::is_held_by(pid_t program) {
  const std::string folder = fmt::format("/proc/{}/fd/", program);
  const auto is_ours = [&](int number) {
    struct stat file{};
    return stat((folder + std::to_string(number)).c_str(), &file) == 0 && is_same_file(file, file_);
  };
  if (is_ours(programs_number_)) return true;
  const std::vector<int> numbers = numbers_in(folder);
  if (const auto moved = std::ranges::find_if(numbers, is_ours); moved != numbers.end()) {
    programs_number_ = *moved;
    return true;
  }
  // A process that is ending has closed everything, but its report is about to come.
  return access(folder.c_str(), R_OK) != 0 || process_status(program).is_ending();
}

void borrowed_errors::follow(pid_t program) {
  if (!following_) return;
  misses_ = is_held_by(program) ? 0 : misses_ + 1;
  // Many programs close it just before they end.
  if (misses_ < 2) return;
  following_ = false;
  bookmark_ =
      os::above_standard_streams(os::file_descriptor(open("/proc/self/fd/2", O_PATH | O_CLOEXEC)));
  silence_descriptor(STDERR_FILENO);
}

void borrowed_errors::take_back() {
  following_ = false;
  if (!bookmark_) return;
  const std::string path = fmt::format("/proc/self/fd/{}", bookmark_.get());
  const os::file_descriptor pipe(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  if (pipe && fcntl(pipe.get(), F_SETFL, 0) == 0) dup2(pipe.get(), STDERR_FILENO);
  bookmark_ = {};
}

}  // namespace headrace::launch
