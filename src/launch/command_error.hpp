#pragma once

#include <headrace/error.hpp>
#include <string>

namespace headrace::launch {

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;  ///< also for unreadable input

/// Ends the command: `main` prints the message as one line and exits with the status. Any other
/// exception does the same with `exit_failure`.
class command_error : public error {
 public:
  command_error(int status, const std::string& message) : error(message), status_(status) {}
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

}  // namespace headrace::launch
