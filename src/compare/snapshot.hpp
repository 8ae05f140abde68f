#pragma once

// What a run printed or wrote. It stays on disk until all runs are over, because a child's peak
// memory, as the kernel reports it, is never below that of the process that started it.

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compare/run_texts.hpp"
#include "compare/verdict.hpp"
#include "os/file_descriptor.hpp"

namespace headrace::compare {

struct snapshot {
  bool written = false;
  std::uint64_t size = 0;
  std::uint64_t digest = 0;
  std::optional<std::uint64_t> kept_at;  ///< in the store; only text of modest size is kept

  [[nodiscard]] bool equals(const snapshot& other) const {
    return written == other.written && size == other.size && digest == other.digest;
  }
};

class snapshot_store {
 public:
  /// Reads an open file from its start.
  snapshot take(int descriptor);

  /// Text is compared as in Note [Masking]; binary and very large data, exactly. Lines that start
  /// with `ours`, if given, are left out.
  [[nodiscard]] verdict judge(const std::vector<snapshot>& plain,
                              const std::vector<snapshot>& accelerated,
                              std::string_view ours = {}) const;

 private:
  os::file_descriptor file_ = scratch_file();
  std::uint64_t length_ = 0;
};

/// Tells whether a run wrote a file, so that one left by an earlier run is not taken for its work.
/// The file is never changed or removed.
class watched_file {
 public:
  /// Just before the run.
  explicit watched_file(std::string path);

  /// Just after it.
  snapshot take(snapshot_store& store) const;

 private:
  std::string path_;
  struct stat before_{};
};

}  // namespace headrace::compare
