#pragma once

#include <functional>

#include "os/file_descriptor.hpp"

namespace headrace::compare {

/// Gives every run the same standard input. A file is rewound. A pipe or a terminal is recorded
/// while the first run reads it, so one that never ends, or stays silent, holds nothing up.
class replayed_input {
 public:
  /// Calls `start` with the descriptor for the first run's input. Throws `error`.
  void first_run(const std::function<void(int input)>& start);

  /// The descriptor for a later run, back at the start.
  [[nodiscard]] int rewound() const;

 private:
  os::file_descriptor recording_;  // empty if standard input itself is rewound
  off_t start_ = 0;
};

}  // namespace headrace::compare
