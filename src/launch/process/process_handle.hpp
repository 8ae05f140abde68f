#pragma once

#include <sys/types.h>

#include <optional>

#include "os/file_descriptor.hpp"

namespace headrace::launch {

/// A pidfd of the process that made it, through which others learn of its end.
class process_handle {
 public:
  /// Empty before Linux 5.3, or without a free descriptor.
  process_handle();

  explicit operator bool() const { return static_cast<bool>(file_); }
  [[nodiscard]] pid_t id() const { return id_; }

  /// Readable once the process has ended.
  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Whether the kernel keeps the wait status after the parent has collected it, as 6.15 does.
  [[nodiscard]] bool keeps_wait_status() const;

  /// Of a process that has ended. Nothing if it is another user's, and its parent does not wait.
  [[nodiscard]] std::optional<int> wait_status() const;

 private:
  pid_t id_;
  os::file_descriptor file_;
};

}  // namespace headrace::launch
