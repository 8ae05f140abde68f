#pragma once

// What /proc says of a process.

#include <sys/stat.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "os/process_status.hpp"

namespace headrace::launch {

using os::process_status;

/// The numbers in a folder such as /proc/PID/fd or /proc/PID/task; none if it cannot be read.
std::vector<int> numbers_in(const std::string& folder);

inline bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace headrace::launch
