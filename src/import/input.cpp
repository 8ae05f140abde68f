#include "import/input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "import/limits.hpp"
#include "os/file_descriptor.hpp"
#include "text/format.hpp"
#include "trace/recording.hpp"

namespace headrace::import {
namespace {

constexpr std::size_t block_bytes = 256 * kib;

[[noreturn]] void refuse_size() {
  throw trace::format_error(
      fmt::format("it is larger than the limit of {}", text::format_bytes(limits::input_bytes)));
}

// 0 for a pipe.
std::uint64_t size_of(const os::file_descriptor& file) {
  struct stat status{};
  const bool known = ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode);
  return known ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::size_t read_some(const os::file_descriptor& file, std::span<char> into) {
  for (;;) {
    const ssize_t got = ::read(file.get(), into.data(), into.size());
    if (got >= 0) return static_cast<std::size_t>(got);
    if (errno != EINTR) throw trace::format_error(std::strerror(errno));
  }
}

}  // namespace

input input::open(const std::filesystem::path& path, progress on_progress) {
  auto file = std::make_shared<os::file_descriptor>(
      path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file) throw trace::format_error(std::strerror(errno));
  const std::uint64_t size = size_of(*file);
  if (size > limits::input_bytes) refuse_size();
  return input([file, size, tell = std::move(on_progress),
                done = std::uint64_t{0}](std::span<char> into) mutable {
    const std::size_t got = read_some(*file, into);
    done += got;
    if (tell && size > 0) tell(static_cast<double>(done) / static_cast<double>(size));
    return got;
  });
}

input input::of(std::string_view bytes) {
  return input([bytes](std::span<char> into) mutable {
    const std::size_t copied = bytes.copy(into.data(), into.size());
    bytes.remove_prefix(copied);
    return copied;
  });
}

std::string_view input::peek(std::size_t wanted) {
  while (filled_ - position_ < wanted && !ended_) {
    if (position_ > 0) {
      std::memmove(buffer_.data(), buffer_.data() + position_, filled_ - position_);
      filled_ -= std::exchange(position_, 0);
    }
    buffer_.resize(std::max(buffer_.size(), filled_ + block_bytes));
    const std::size_t got = source_({buffer_.data() + filled_, block_bytes});
    filled_ += got;
    total_ += got;
    ended_ = got == 0;
    if (total_ > limits::input_bytes) refuse_size();
  }
  return {buffer_.data() + position_, filled_ - position_};
}

std::string_view input::take() {
  const std::string_view next = peek();
  skip(next.size());
  return next;
}

std::optional<std::string_view> input::take_line() {
  for (std::size_t searched = 0;;) {
    // One byte more than a line end, to see the LF after a CR.
    const std::string_view ahead = peek(searched + 2);
    if (ahead.empty()) return std::nullopt;
    const auto* const found = std::find_if(ahead.begin() + searched, ahead.end(),
                                           [](char next) { return next == '\n' || next == '\r'; });
    searched = static_cast<std::size_t>(found - ahead.begin());
    if (searched > limits::token_bytes) {
      throw trace::format_error(fmt::format("a line is longer than the limit of {}",
                                            text::format_bytes(limits::token_bytes)));
    }
    if (searched + 2 > ahead.size() && !ended_) continue;
    const std::size_t ending = ahead.substr(searched).starts_with("\r\n") ? 2 : 1;
    skip(std::min(searched + ending, ahead.size()));
    return ahead.substr(0, searched);
  }
}

}  // namespace headrace::import
