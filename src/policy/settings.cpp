#include "policy/settings.hpp"

#include <array>
#include <charconv>

#include "text/format.hpp"

namespace headrace::policy {
namespace {

constexpr std::array setting_table{
    setting{"no-cache", "HEADRACE_NO_CACHE", "Do not keep freed blocks for reuse",
            &settings::no_cache},
    setting{"no-fast-pin", "HEADRACE_NO_FAST_PIN", "Leave pinned allocations to the driver",
            &settings::no_fast_pin},
    setting{"no-staged-copies", "HEADRACE_NO_STAGED_COPIES", "Leave pageable copies to the driver",
            &settings::no_staged_copies},
    setting{"no-self-check", "HEADRACE_NO_SELF_CHECK",
            "Use each technique even where it is slower than the driver, as on a busy machine",
            &settings::no_self_check},
    setting{"cache-limit", "HEADRACE_CACHE_LIMIT",
            "Most freed device memory to keep, and most pinned (default: 1/8 and 1/16 of each)",
            &settings::cache_limit},
    setting{"pin-budget", "HEADRACE_PIN_BUDGET",
            "Most memory to hold pinned by the fast path (default: half of the host's)",
            &settings::pin_budget},
    setting{"copy-threads", "HEADRACE_COPY_THREADS",
            "Most threads for one copy (default: up to 16 of the usable cores)",
            &settings::copy_threads, 1, 1024},
    setting{"warm-start", "HEADRACE_WARM_START",
            "Start CUDA in the background at once; wrong if the program first forks or sets CUDA_*",
            &settings::warm_start},
    setting{"warm-device", "HEADRACE_WARM_DEVICE",
            "The GPU that --warm-start prepares (default: 0)", &settings::warm_device, 0, 1023},
    setting{"warm-program", "HEADRACE_WARM_PROGRAM",
            "The executable that --warm-start is for, if it loads CUDA late, as python3 does",
            &settings::warm_program},
    setting{"connections", "HEADRACE_CONNECTIONS",
            "Use only N hardware queues (1 if not given): faster start-up, less overlap of streams",
            &settings::connections, 1, 32, "1"},
    setting{"prefetch", "HEADRACE_PREFETCH",
            "Before each launch, move the managed buffers that its arguments point to",
            &settings::prefetch},
};

}  // namespace

std::string setting::assign(settings& into, std::string_view text) const {
  const auto expected = [&](const std::string& what) {
    return "expected " + what + ", not \"" + std::string(text) + "\"";
  };
  if (const auto* on = std::get_if<bool settings::*>(&member)) {
    const bool yes = text == "1" || text == "true" || text == "on" || text == "yes";
    const bool no = text == "0" || text == "false" || text == "off" || text == "no";
    if (!yes && !no) return expected("1 or 0");
    into.** on = yes;
  } else if (const auto* number = std::get_if<int settings::*>(&member)) {
    int value = 0;
    const auto read = std::from_chars(text.begin(), text.end(), value);
    if (read.ec != std::errc{} || read.ptr != text.end() || value < least || value > most) {
      return expected("a number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    into.** number = value;
  } else if (const auto* name = std::get_if<std::string settings::*>(&member)) {
    into.** name = text;
  } else {
    const auto bytes = text::parse_bytes(text);
    if (!bytes) return expected("a size such as 512M or 2GiB");
    into.*std::get<std::optional<std::uint64_t> settings::*>(member) = bytes;
  }
  return "";
}

std::span<const setting> all_settings() { return setting_table; }

}  // namespace headrace::policy
