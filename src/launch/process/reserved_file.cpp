#include "launch/process/reserved_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "control/last_call.hpp"
#include "launch/command_error.hpp"
#include "launch/process/proc.hpp"
#include "os/files.hpp"

namespace headrace::launch {

reserved_file::reserved_file(const std::string& path, output_rules rules)
    : path_(std::filesystem::absolute(path)), rules_(rules) {
  std::error_code absent;
  const bool is_new = !exists(std::filesystem::symlink_status(path_, absent));
  if (is_new || std::filesystem::is_regular_file(path_, absent))
    take(is_new ? O_CREAT | O_EXCL : 0);
}

reserved_file::~reserved_file() {
  if (created_ && !written_) unlink(path_.c_str());
}

void reserved_file::take(int flags) {
  os::file_descriptor opened(open(path_.c_str(), flags | O_WRONLY | O_NONBLOCK | O_CLOEXEC, 0666));
  created_ |= opened && (flags & O_CREAT) != 0;
  os::file_descriptor file = os::above_standard_streams(std::move(opened));
  if (file && fcntl(file.get(), F_SETSIG, control::watcher_signal) == 0 &&
      fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0) {
    file_ = std::move(file);
  }
}

void reserved_file::give_way() {
  struct stat named{};
  const bool is_there = stat(path_.c_str(), &named) == 0 && S_ISREG(named.st_mode);
  if (is_held()) {
    struct stat held{};
    const bool same = is_there && fstat(file_.get(), &held) == 0 && is_same_file(held, named);
    if (!same || fcntl(file_.get(), F_GETLEASE) != F_WRLCK) release();
    return;
  }
  if (!is_there || written_) return;
  try {
    rules_.check(path_);
    take(0);
  } catch (const command_error&) {
    return;  // `write` will say why
  }
}

void reserved_file::write(std::string_view text) {
  const bool again = std::exchange(written_, true);
  if (is_held()) {
    if (lseek(file_.get(), 0, SEEK_SET) == 0 && os::write_all(file_.get(), text) &&
        ftruncate(file_.get(), static_cast<off_t>(text.size())) == 0) {
      return;
    }
    if (again) return;
    throw command_error(exit_failure,
                        fmt::format("cannot write {}: {}", path_.string(), std::strerror(errno)));
  }
  if (!again) rules_.write(path_, text);
}

void reserved_file::release() {
  if (is_held()) fcntl(file_.get(), F_SETLEASE, F_UNLCK);
  file_ = {};
}

}  // namespace headrace::launch
