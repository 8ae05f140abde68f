#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "os/file_version.hpp"

namespace headrace::waiting {

/// The files on which this process's code depends: the executable, its libraries, the loader's
/// configuration, and every place where the loader would look for another library of those names.
class loaded_files {
 public:
  /// Relative paths mean something only in a run's own folder.
  enum scope { absolute_paths, all_paths };

  /// `started_at` is the files' clock before the loader began, in nanoseconds.
  explicit loaded_files(std::int64_t started_at);

  /// Whether a fresh start could load anything else.
  [[nodiscard]] bool have_changed(scope which) const;

 private:
  std::map<std::string, os::file_version> versions_;
  bool changed_while_loading_ = false;
};

}  // namespace headrace::waiting
