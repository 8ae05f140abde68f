#include "text/notice.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "os/files.hpp"

namespace headrace::text {

void verbatim_notice(std::string_view message) noexcept try {
  os::write_without_signals(STDERR_FILENO, fmt::format("{}{}\n", notice_prefix, message));
} catch (const std::exception&) {
  // Ignored: there is no memory left to say it with.
}

}  // namespace headrace::text
