#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/file_descriptor.hpp"

namespace headrace::launch {

/// How the command writes a file of its own. Both throw `command_error`.
struct output_rules {
  void (*check)(const std::string& path);
  void (*write)(const std::string& path, std::string_view text);
};

/// An output file that may be written just after the command has returned. We hold a lease on it,
/// which has whoever opens it wait until we let go.
class reserved_file {
 public:
  /// Creates the file if need be, and leaves what it holds. Not held unless it is an ordinary
  /// file of ours that nobody has open, on a file system with leases.
  reserved_file(const std::string& path, output_rules rules);

  /// Removes a file that was created and never written.
  ~reserved_file();
  reserved_file(const reserved_file&) = delete;
  reserved_file& operator=(const reserved_file&) = delete;

  [[nodiscard]] bool is_held() const { return static_cast<bool>(file_); }
  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// While the program runs: lets in whoever is waiting, and takes the file again once they have
  /// closed it. Call it every `look_interval`, and on `control::watcher_signal`.
  void give_way();

  /// Throws `command_error`. A later call replaces the text only if nobody can have seen it.
  void write(std::string_view text);

  /// Lets readers in.
  void release();

 private:
  void take(int flags);

  std::filesystem::path path_;
  output_rules rules_;
  os::file_descriptor file_;
  bool created_ = false;
  bool written_ = false;
};

}  // namespace headrace::launch
