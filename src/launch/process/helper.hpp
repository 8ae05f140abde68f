#pragma once

// What keeps a process of ours from showing while it lives beside the program.

#include <sys/stat.h>
#include <sys/types.h>

#include <chrono>
#include <vector>

#include "os/file_descriptor.hpp"

namespace headrace::launch {

/// How often we look for the changes of which Linux gives no notice.
inline constexpr std::chrono::milliseconds look_interval{25};

/// Closes what was inherited, so that pipes end and locks fall when the program lets go of them.
void close_inherited_descriptors(const std::vector<int>& kept);

/// For a forked child: blocks all signals, closes all descriptors but `kept`, and takes a name and
/// a command line by which nobody takes it for the program.
void become_helper(const char* name, const std::vector<int>& kept);

/// Standard error, on which we report once the program has ended. If it is a pipe or a socket, we
/// hold it only as long as the program does, so that its reader sees the end in time.
class borrowed_errors {
 public:
  borrowed_errors();

  /// If so, call `follow` every `look_interval`.
  [[nodiscard]] bool needs_following() const { return following_; }
  void follow(pid_t program);

  /// Opens a pipe again that was let go of, if it still has a reader.
  void take_back();

 private:
  [[nodiscard]] bool is_held_by(pid_t program);

  struct stat file_{};
  bool following_ = false;
  int programs_number_ = STDERR_FILENO;
  int misses_ = 0;
  os::file_descriptor bookmark_;  // names the pipe without being one of its writers
};

}  // namespace headrace::launch
