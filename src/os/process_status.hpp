#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace headrace::os {

/// One reading of /proc/PID/stat.
class process_status {
 public:
  /// Numbered as in proc(5).
  enum field {
    parent = 4,
    session = 6,
    terminal = 7,
    flags = 9,
    threads = 20,
    resident_pages = 24,
    code_start = 26,
    code_end = 27,
    stack_start = 28,
    asleep = 35,
    data_start = 45,
    data_end = 46,
    heap_start = 47,
    arguments_start = 48,
    arguments_end = 49,
    wait_status = 52
  };

  explicit process_status(pid_t process);

  /// Zero if the process is gone, or the field is kept from us.
  std::uint64_t operator[](field which) const;

  [[nodiscard]] bool is_stopped() const { return !fields_.empty() && fields_[0] == "T"; }
  [[nodiscard]] bool is_ending() const;
  [[nodiscard]] bool has_ended() const {
    return fields_.empty() || (fields_[0] == "Z" && (*this)[threads] <= 1);
  }

 private:
  std::vector<std::string> fields_;  // from the third on
};

}  // namespace headrace::os
