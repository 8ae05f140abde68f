#include "launch/process/proc.hpp"

#include <filesystem>

namespace headrace::launch {

std::vector<int> numbers_in(const std::string& folder) {
  std::vector<int> numbers;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone), end; entry != end;
       entry.increment(gone)) {
    numbers.push_back(std::stoi(entry->path().filename()));
  }
  return numbers;
}

}  // namespace headrace::launch
