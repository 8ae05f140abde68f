#pragma once

#include <vector>

#include "os/file_descriptor.hpp"

namespace headrace::waiting {

/// Keeps the low descriptor numbers taken while the driver opens its files. The caller's can then
/// have their own numbers, and the program's first file gets the one that it always gets.
class reserved_descriptors {
 public:
  /// Standard output must be /dev/null.
  reserved_descriptors();

  /// Gives an open descriptor a high number, and reserves the one that it had.
  [[nodiscard]] os::file_descriptor move_out(int number) const;

  [[nodiscard]] bool has_all(const std::vector<int>& numbers) const;

  /// Gives each file its number, and frees all the other numbers.
  void replace_with(const std::vector<int>& numbers,
                    const std::vector<os::file_descriptor>& files) const;

 private:
  int end_;
};

}  // namespace headrace::waiting
