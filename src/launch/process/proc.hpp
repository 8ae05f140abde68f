#pragma once

// What /proc says of a process.

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace headrace::launch {

/// One reading of /proc/PID/stat.
class process_status {
 public:
  /// Numbered as in proc(5).
  enum field { flags = 9, asleep = 35, arguments_start = 48, arguments_end = 49, wait_status = 52 };

  explicit process_status(pid_t process);

  /// Zero if the process is gone, or the field is kept from us.
  std::uint64_t operator[](field which) const;

  [[nodiscard]] bool is_stopped() const { return !fields_.empty() && fields_[0] == "T"; }
  [[nodiscard]] bool is_ending() const;

 private:
  std::vector<std::string> fields_;  // from the third on
};

/// The numbers in a folder such as /proc/PID/fd or /proc/PID/task; none if it cannot be read.
std::vector<int> numbers_in(const std::string& folder);

inline bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace headrace::launch
