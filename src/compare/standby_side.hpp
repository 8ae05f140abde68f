#pragma once

#include <functional>
#include <string>

#include "launch/requested_settings.hpp"
#include "launch/standby/places.hpp"

namespace headrace::compare {

/// The standby processes of one comparison, apart from the user's own. They exist only around the
/// accelerated runs, because a started driver would speed up the plain ones too.
class standby_side {
 public:
  explicit standby_side(const launch::requested_settings& settings);
  ~standby_side();
  standby_side(const standby_side&) = delete;
  standby_side& operator=(const standby_side&) = delete;

  /// Has the program started by a whole `headrace run --standby` command.
  void wrap(os::process_options& process) const;

  /// Returns when the next run is waiting, if it ever will. Calls `run_once` to bring that about.
  void make_ready(const std::function<void()>& run_once);

  /// Whether `make_ready` has ever found a process waiting.
  [[nodiscard]] bool has_waited() const { return has_waited_; }

  void stop();

 private:
  std::vector<std::string> flags_;
  std::string path_;
  launch::standby_folder folder_;
  bool started_ = false;
  bool has_waited_ = false;
};

}  // namespace headrace::compare
