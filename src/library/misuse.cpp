#include "library/misuse.hpp"

#include <fmt/format.h>

#include <string_view>

#include "text/format.hpp"

namespace headrace::library {

void require_addressable(const char* pool, std::size_t bytes) {
  if (bytes <= heap::max_size / 2) return;
  throw misuse_error(fmt::format(
      "{}: size overflow: {} bytes cannot be addressed; was the size negative?", pool, bytes));
}

misuse_error not_live_error(const char* pool, const char* action, std::uint64_t address,
                            bool in_pool, const heap::block* around) {
  std::string cause;
  if (!in_pool) {
    cause = "wrong pool: this pool does not hold that address";
  } else if (around != nullptr) {
    cause = fmt::format("interior pointer: it is {} into the live block at {:#x}",
                        text::format_bytes(address - around->start), around->start);
  } else {
    cause = std::string_view(action) == "free" ? "double free" : "use after free";
    cause += ": that address is not allocated";
  }
  return misuse_error{fmt::format("{}: cannot {} {:#x}: {}", pool, action, address, cause)};
}

}  // namespace headrace::library
