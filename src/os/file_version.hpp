#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace headrace::os {

inline std::int64_t nanoseconds_of(const timespec& time) {
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

/// Differs once a path leads to another file, or its file has been changed in any way.
struct file_version {
  std::uint64_t device = 0;  ///< all are zero if there is no such file
  std::uint64_t inode = 0;
  std::int64_t bytes = 0;
  std::int64_t written_at = 0;  ///< nanoseconds since 1970
  std::int64_t changed_at = 0;

  static file_version of(const char* path) {
    struct stat file{};
    if (stat(path, &file) != 0) return {};
    return {file.st_dev, file.st_ino, file.st_size, nanoseconds_of(file.st_mtim),
            nanoseconds_of(file.st_ctim)};
  }

  bool operator==(const file_version&) const = default;
};

}  // namespace headrace::os
