#include "os/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace headrace::os {

std::optional<std::string> read_file(const std::string& path) {
  const file_descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  return read_from_start(file.get());
}

std::string read_from_start(int descriptor) {
  std::string text;
  std::array<char, 4096> piece{};
  while (true) {
    const ssize_t count =
        pread(descriptor, piece.data(), piece.size(), static_cast<off_t>(text.size()));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return text;
    text.append(piece.data(), static_cast<std::size_t>(count));
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

bool write_without_signals(int descriptor, std::string_view bytes) {
  sigset_t raised{};
  sigset_t before{};
  sigemptyset(&raised);
  sigaddset(&raised, SIGPIPE);
  sigaddset(&raised, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &raised, &before);
  const bool written = write_all(descriptor, bytes);
  const timespec now{};
  if (!written && (errno == EPIPE || errno == EFBIG)) sigtimedwait(&raised, nullptr, &now);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return written;
}

file_descriptor above_standard_streams(file_descriptor file) {
  if (!file || file.get() > STDERR_FILENO) return file;
  return file_descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

file_descriptor memory_file(const char* label) {
  file_descriptor file = above_standard_streams(file_descriptor(memfd_create(label, MFD_CLOEXEC)));
  if (!file) throw std::system_error(errno, std::generic_category(), "making a file in memory");
  return file;
}

}  // namespace headrace::os
