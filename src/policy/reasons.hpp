#pragma once

#include <array>
#include <cstddef>

namespace headrace::policy {

/// Why a call that a technique is meant for went to the driver all the same.
enum class reason {
  lost,
  trial,
  busy_host,
  no_gain,
  setting_up,
  mapped_file,
  capture,
  not_repeated,
  still_zeroing,
  no_room,
  much_memory,
  exclusive,
  in_flight,
  unsupported,
};

struct reason_text {
  const char* key;  ///< in JSON
  const char* words;
};

inline constexpr std::array reason_texts{
    reason_text{"lost", "the driver was faster"},
    reason_text{"trial", "to time the driver"},
    reason_text{"busy_host", "the cores were busy"},
    reason_text{"no_gain", "nothing to gain with these cores"},
    reason_text{"setting_up", "not yet set up"},
    reason_text{"mapped_file", "into a mapped file"},
    reason_text{"capture", "during a stream capture"},
    reason_text{"not_repeated", "the size had not come back"},
    reason_text{"still_zeroing", "the kept block was still being zeroed"},
    reason_text{"no_room", "over the limit, or memory was low"},
    reason_text{"much_memory", "much memory was held"},
    reason_text{"exclusive", "the GPU is in an exclusive mode"},
    reason_text{"in_flight", "work was in flight"},
    reason_text{"unsupported", "not safe or not supported here"},
};
static_assert(reason_texts.size() == static_cast<std::size_t>(reason::unsupported) + 1);

}  // namespace headrace::policy
