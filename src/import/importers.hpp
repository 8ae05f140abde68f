#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "import/import.hpp"

namespace headrace::import {

/// What an importer is given to read.
struct opened_file {
  input& bytes;                      ///< without gzip, and as UTF-8 for a text format
  std::filesystem::path plain_file;  ///< a file that holds exactly these bytes; empty if none does
  const progress& on_progress;
};

enum class encoding { binary, text };

/// One format. `head` is the first 128 KiB of what `read` would get.
struct importer {
  const char* description;  ///< for the message that lists what Headrace reads
  encoding stored;
  bool (*accepts)(std::string_view head);
  /// Stricter than `accepts`: such a file is never overwritten with a report.
  bool (*is_certain)(std::string_view head);
  contents (*read)(const opened_file&);
};

/// The first that accepts a file reads it.
std::span<const importer> all_importers();

}  // namespace headrace::import
