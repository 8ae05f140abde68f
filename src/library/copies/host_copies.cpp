#include "library/copies/host_copies.hpp"

#include <algorithm>
#include <cstring>

#include "os/workers.hpp"
#include "transfer/pinning.hpp"
#include "transfer/stream_copy.hpp"

namespace headrace::library {

void copy_on_host(std::span<const copy_request> requests) {
  constexpr std::size_t bytes_per_claim = 64 * kib;
  constexpr std::size_t bytes_per_thread = 512 * kib;
  constexpr std::size_t most_threads = 16;
  // Large copies go past the cache, which saves reading the destination first.
  constexpr std::size_t smallest_streamed = 32 * kib;

  std::size_t total = 0;
  for (const copy_request& request : requests) total += request.bytes;
  if (total == 0) return;
  const auto copy_some = [&](std::size_t first, std::size_t count) {
    for (const auto& [from, to, bytes] : requests.subspan(first, count)) {
      if (bytes >= smallest_streamed) {
        transfer::stream_copy(to, from, bytes);
      } else {
        std::memcpy(to, from, bytes);
      }
    }
    transfer::finish_stream_copies();
  };
  const auto wanted = static_cast<int>(std::min(total / bytes_per_thread, most_threads));
  if (wanted < 2) return copy_some(0, requests.size());
  const int threads = std::min(wanted, os::usable_cores());
  os::for_each_piece(requests.size(), divide_up(requests.size() * bytes_per_claim, total), threads,
                     copy_some, os::cpus_near(transfer::current_gpu_node(), threads));
}

}  // namespace headrace::library
