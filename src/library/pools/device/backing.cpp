#include "library/pools/device/backing.hpp"

#include <algorithm>

#include "driver/device.hpp"
#include "library/pools/device/sanitizer.hpp"

namespace headrace::library {

std::vector<heap::range> backing::retire(const heap::range& unused, std::size_t target) {
  auto next = pieces_.lower_bound(unused.start);
  const std::uint64_t gap_start = next != pieces_.end() ? next->first : unused.end();
  std::uint64_t gap_end = gap_start;
  while (next != pieces_.end() && next->second.memory.end() <= unused.end() &&
         reserved_bytes_ > target) {
    gap_end = next->second.memory.end();
    reserved_bytes_ -= next->second.memory.size;
    retire_piece(next->second);
    next = pieces_.erase(next);
  }
  if (gap_end == gap_start) return {unused};
  std::vector<heap::range> rest{{unused.start, gap_start - unused.start, unused.origin},
                                {gap_end, unused.end() - gap_end, unused.origin}};
  std::erase_if(rest, [](const heap::range& part) { return part.size == 0; });
  return rest;
}

bool backing::contains(std::uint64_t address) const {
  const auto after = pieces_.upper_bound(address);
  return after != pieces_.begin() && address < std::prev(after)->second.memory.end();
}

void backing::adopt(const piece& added) {
  pieces_.emplace(added.memory.start, added);
  reserved_bytes_ += added.memory.size;
}

void backing::retire_all() noexcept {
  for (const auto& [start, unused] : pieces_) retire_piece(unused);
  pieces_.clear();
  reserved_bytes_ = 0;
}

std::unique_ptr<backing> make_backing(CUdevice device, const device_pool_options& options) {
  const driver::device_info info = driver::describe(device);
  const std::size_t limit =
      options.limit_bytes == 0 ? info.total_bytes : std::min(options.limit_bytes, info.total_bytes);
  // compute-sanitizer follows blocks only inside a plain allocation.
  if (options.backing == pool_backing::plain || sanitizer::attached()) {
    return make_plain_backing(limit);
  }
  auto mapped = info.virtual_memory ? make_virtual_backing(device, limit, options) : nullptr;
  if (mapped != nullptr) return mapped;
  if (options.backing == pool_backing::automatic) return make_plain_backing(limit);
  throw misuse_error(info.virtual_memory
                         ? "device_pool: the limit is less than one page of virtual memory"
                         : "device_pool: " + info.name + " has no virtual memory management");
}

}  // namespace headrace::library
