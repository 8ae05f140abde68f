#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "text/printable.hpp"

namespace headrace::cli {

progress_bar::progress_bar()
    : on_terminal_(::isatty(STDERR_FILENO) != 0),
      shown_from_(std::chrono::steady_clock::now() + std::chrono::milliseconds(200)) {}

void progress_bar::show(const std::string& label, double share) {
  if (!on_terminal_ || std::chrono::steady_clock::now() < shown_from_) return;
  constexpr std::size_t cells = 30;
  constexpr std::size_t longest_label = 40;  // so that the line fits 80 columns
  share = std::clamp(share, 0.0, 1.0);
  const std::string line =
      fmt::format("[{:<{}}] {:3.0f}% {}", std::string(static_cast<std::size_t>(share * cells), '#'),
                  cells, share * 100, text::printable(label.substr(0, longest_label)));
  if (line == shown_) return;
  shown_ = line;
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
}

void progress_bar::clear() {
  if (!shown_.empty()) std::fputs("\r\x1b[K", stderr);
  shown_.clear();
}

}  // namespace headrace::cli
