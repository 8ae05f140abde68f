#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <headrace/error.hpp>
#include <string>

#include "import/input.hpp"
#include "os/files.hpp"
#include "os/temporary_file.hpp"

namespace headrace::import {

/// A temporary copy of what comes from a pipe or from gzip, for a reader that needs to seek.
class spooled_file {
 public:
  explicit spooled_file(input& bytes) : spooled_file() {
    for (auto block = bytes.take(); !block.empty(); block = bytes.take()) {
      if (!os::write_all(file_.get(), block)) complain();
    }
  }
  spooled_file(const spooled_file&) = delete;
  spooled_file& operator=(const spooled_file&) = delete;
  ~spooled_file() { ::unlink(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  spooled_file() : file_(os::named_temporary_file(path_)) {
    if (!file_) complain();
  }

  [[noreturn]] void complain() const {
    throw error(fmt::format("cannot write a working copy to {}: {}; set TMPDIR to a roomier folder",
                            path_, std::strerror(errno)));
  }

  std::string path_;
  os::file_descriptor file_;
};

}  // namespace headrace::import
