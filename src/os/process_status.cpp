#include "os/process_status.hpp"

#include <fmt/format.h>

#include <charconv>
#include <sstream>

#include "os/files.hpp"

namespace headrace::os {

process_status::process_status(pid_t process) {
  const std::string text = read_file(fmt::format("/proc/{}/stat", process)).value_or("");
  std::istringstream after_name(text.substr(text.rfind(')') + 1));
  for (std::string word; after_name >> word;) fields_.push_back(word);
}

std::uint64_t process_status::operator[](field which) const {
  const std::size_t at = static_cast<std::size_t>(which) - 3;
  std::uint64_t value = 0;
  if (at < fields_.size()) {
    std::from_chars(fields_[at].data(), fields_[at].data() + fields_[at].size(), value);
  }
  return value;
}

bool process_status::is_ending() const {
  constexpr std::uint64_t exiting = 0x4;  // the kernel's PF_EXITING
  return fields_.empty() || ((*this)[flags] & exiting) != 0;
}

}  // namespace headrace::os
