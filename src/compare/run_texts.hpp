#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "os/file_descriptor.hpp"

namespace headrace::compare {

/// A nameless file in the temporary folder, closed on exec. Throws `error`.
os::file_descriptor scratch_file();

/// Appends to such a file. Throws `error`.
void write_scratch(const os::file_descriptor& file, std::string_view bytes);

/// What each run printed, the plain runs first. The texts are mapped from files, and only the parts
/// that were read since `drop_pages` take memory.
class run_texts {
 public:
  explicit run_texts(std::size_t plain_runs) : plain_runs_(plain_runs) {}

  /// Adds the next run, whose text is a part of a file.
  void add(const os::file_descriptor& file, std::uint64_t offset, std::size_t size);
  /// The same for a text that outlives this object.
  void add(std::string_view text) { texts_.push_back({text}); }

  /// Earlier views of that run's text end here.
  void replace(std::size_t run, std::string_view text);

  void drop_pages() const;
  void drop_pages(std::size_t run) const;

  std::string_view operator[](std::size_t run) const { return texts_[run].view; }
  [[nodiscard]] std::size_t runs() const { return texts_.size(); }
  [[nodiscard]] std::size_t plain_runs() const { return plain_runs_; }

 private:
  struct mapped_text {
    std::string_view view;
    std::shared_ptr<void> pages;
    std::size_t mapped_bytes = 0;
  };

  static mapped_text map(const os::file_descriptor& file, std::uint64_t offset, std::size_t size);

  std::size_t plain_runs_;
  std::vector<mapped_text> texts_;
};

}  // namespace headrace::compare
