#include "compare/replayed_input.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <csignal>
#include <headrace/error.hpp>
#include <thread>

#include "compare/run_texts.hpp"
#include "os/files.hpp"

namespace headrace::compare {
namespace {

// Copies standard input to the pipe and the recording, until it ends or nobody reads the pipe.
// False if the recording could not be written.
bool feed(os::file_descriptor pipe, int recording) {
  std::array<char, PIPE_BUF> piece{};
  while (true) {
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN}, {pipe.get(), 0}}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[1].revents != 0) return true;
    const ssize_t count = read(STDIN_FILENO, piece.data(), piece.size());
    if (count <= 0) return true;
    const std::string_view bytes(piece.data(), count);
    if (!os::write_all(recording, bytes)) return false;
    if (!os::write_all(pipe.get(), bytes)) return true;
  }
}

}  // namespace

void replayed_input::first_run(const std::function<void(int input)>& start) {
  struct stat status{};
  const bool is_open = fstat(STDIN_FILENO, &status) == 0;
  if (is_open && S_ISREG(status.st_mode)) {
    start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
    return start(STDIN_FILENO);
  }
  recording_ = scratch_file();
  if (!is_open) return start(recording_.get());

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw error("cannot make a pipe for standard input");
  bool recorded = false;
  {
    // Signals are for the thread that passes them on to the program.
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const std::jthread feeder(
        [&] { recorded = feed(os::file_descriptor(ends[1]), recording_.get()); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    const os::file_descriptor read_end(ends[0]);  // closing it ends the feeder
    start(read_end.get());
  }
  if (!recorded) throw error("cannot keep standard input in the temporary folder (TMPDIR)");
}

int replayed_input::rewound() const {
  const int descriptor = recording_ ? recording_.get() : STDIN_FILENO;
  lseek(descriptor, start_, SEEK_SET);
  return descriptor;
}

}  // namespace headrace::compare
