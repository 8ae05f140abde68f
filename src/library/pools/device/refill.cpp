// Where an arena gets memory when it runs out.

#include <algorithm>
#include <utility>

#include "library/misuse.hpp"
#include "library/pools/device/core.hpp"
#include "library/pools/device/sanitizer.hpp"
#include "os/units.hpp"

namespace headrace::library {
namespace {

// Less than this is not worth a context-wide fence while the pool can still grow.
constexpr std::size_t worth_a_fence = 32 * mib;

// A stream that needs memory this soon after losing some grows the pool instead of taking it back.
// Streams that work in turn then soon have their own, and stay on the fast path.
constexpr std::chrono::seconds robbery_memory{1};

}  // namespace

void* pool_core::allocate(std::size_t bytes, CUstream stream) {
  if (bytes == 0) return nullptr;
  require_addressable("device_pool", bytes);
  const slow_scope scope(*this);
  const std::size_t padding = sanitized_ ? sanitizer::red_zone : 0;
  const request need{arena_for(stream), heap::range_heap::size_for(bytes + padding), stream};
  heap::block* block = refill(need);
  if (block == nullptr) fail_out_of_memory(bytes);
  if (sanitized_) sanitizer::add_block(block->start, bytes);
  if (sanitized_ || need.home.graph != nullptr) {
    const std::lock_guard lock(need.home.lock);
    block->tag = watched;
  }
  return driver::pointer_to(block->start);
}

void pool_core::reserve(std::size_t bytes) {
  require_addressable("device_pool", bytes);
  const slow_scope scope(*this);
  if (bytes <= backing_->reserved_bytes()) return;
  const std::size_t missing = heap::aligned(bytes - backing_->reserved_bytes());
  const auto memory = backing_->acquire(missing, missing);
  if (!memory) fail_out_of_memory(missing);
  clean_.add(*memory);
  count_growth();
}

void pool_core::count_growth() {
  ++counters_.growths;
  counters_.peak_reserved_bytes =
      std::max(counters_.peak_reserved_bytes, backing_->reserved_bytes());
}

heap::block* pool_core::refill(const request& need) {
  if (auto* block = from_own_memory(need)) return block;
  if (auto* block = from_clean_memory(need)) return block;
  if (auto* block = from_idle_streams(need)) return block;
  if (auto* block = from_new_memory(need)) return block;

  const device_pool_statistics now = statistics_under_lock();
  if (need.size > now.limit_bytes - now.live_bytes) return nullptr;
  if (auto* block = from_busy_streams(need, arena_index::page_bytes)) return block;
  if (auto* block = from_busy_streams(need, heap::alignment)) return block;
  return from_moved_pages(need);
}

// Adding and allocating under one lock keeps another thread on the stream from getting in between.
heap::block* pool_core::give(const request& need, std::span<const heap::range> ranges) {
  for (const heap::range& memory : ranges) {
    index_.set_addresses(memory.start, memory.end(), &need.home);
  }
  const std::lock_guard lock(need.home.lock);
  for (const heap::range& memory : ranges) need.home.heap.add(memory);
  return need.home.heap.allocate_thoroughly(need.size);
}

// Memory that may not continue what the arena has comes in larger steps as the arena grows, which
// bounds the share that is lost at the ends of its spans.
std::size_t pool_core::generous_size(const request& need) {
  const std::lock_guard lock(need.home.lock);
  const std::size_t step = std::min(need.home.heap.total_bytes() / 8, 64 * mib);
  return round_up(std::max(need.size, step), arena_index::page_bytes);
}

heap::block* pool_core::from_own_memory(const request& need) {
  std::vector<heap::range> returned;
  std::erase_if(parcels_, [&](const parcel& sent) {
    if (sent.source != &need.home) return false;
    returned.insert(returned.end(), sent.ranges.begin(), sent.ranges.end());
    return true;
  });
  return give(need, returned);
}

heap::block* pool_core::from_clean_memory(const request& need) {
  collect();
  if (auto* block = give(need, {})) return block;
  const auto memory = clean_.take(need.size, generous_size(need));
  return memory ? give(need, {&*memory, 1}) : nullptr;
}

// Never waits: memory whose fence has not passed is left for a later call.
heap::block* pool_core::from_idle_streams(const request& need) {
  constexpr auto mode = fence::blocking::forbidden;
  if (!share_before_growing_ || need.home.graph != nullptr) return nullptr;
  const bool robbed = need.home.robbed_at != std::chrono::steady_clock::time_point{} &&
                      std::chrono::steady_clock::now() - need.home.robbed_at < robbery_memory;
  std::size_t idle = 0;
  for (const auto& other : arenas_) {
    if (robbed || other.get() == &need.home || kept_for_graph(*other)) continue;
    const std::lock_guard lock(other->lock);
    idle += other->heap.free_bytes();
  }

  const std::size_t enough = std::max(need.size, worth_a_fence);
  const bool others_have_enough = idle + clean_.free_bytes() >= enough && idle != 0;
  const bool enough_is_held = quarantine_.unfenced_bytes() >= enough;
  if ((!others_have_enough && !enough_is_held) || !fence::possible(context_, mode)) return nullptr;
  if (enough_is_held) quarantine_.start_fence(mode);
  if (others_have_enough) {
    gather(arena_index::page_bytes, &need.home);
    if (const auto done = fence_parcels(mode)) done->passes_soon();
  }
  return from_clean_memory(need);
}

heap::block* pool_core::from_new_memory(const request& need) {
  arena& home = need.home;
  const auto grew = [&](const std::optional<heap::range>& memory) -> heap::block* {
    if (!memory) return nullptr;
    home.grown_to = memory->end();
    count_growth();
    return give(need, {&*memory, 1});
  };

  std::size_t tail = 0;
  {
    const std::lock_guard lock(home.lock);
    tail = home.heap.free_tail_at(home.grown_to);
  }
  if (tail >= need.size) {  // another thread has freed it
    if (auto* block = give(need, {})) return block;
    tail = 0;
  }
  if (auto* block = grew(backing_->extend(home.grown_to, need.size - tail, need.size)))
    return block;
  const std::size_t generous = generous_size(need);
  if (auto* block = grew(backing_->acquire(generous, need.size))) return block;
  return generous > need.size ? grew(backing_->acquire(need.size, need.size)) : nullptr;
}

// The pool is full. The stream, but not the host, waits for everything now on the device, after
// which any free memory is safe for it. Whole pages are tried before scraps, because a page that
// two arenas share takes some of their frees off the fast path.
heap::block* pool_core::from_busy_streams(const request& need, std::size_t page) {
  constexpr auto mode = fence::blocking::allowed;
  if (need.home.graph != nullptr || !fence::possible(context_, mode)) return nullptr;
  if (page == heap::alignment) gather_quarantined();
  gather(page, nullptr);
  parcels_.push_back({clean_.take_free()});
  const std::shared_ptr<fence> done = fence_parcels(mode);
  if (done == nullptr) return nullptr;

  heap::range_heap merged;
  for (const parcel& sent : std::exchange(parcels_, {})) {
    for (const heap::range& memory : sent.ranges) merged.add(memory);
  }
  const auto memory = merged.take(need.size, round_up(need.size, arena_index::page_bytes));
  parcels_.push_back({merged.take_free(), nullptr, done});
  if (!memory) return nullptr;

  parcels_.back().ranges.push_back(*memory);  // not lost if the next line throws
  done->hold_back(need.stream);
  parcels_.back().ranges.pop_back();
  return give(need, {&*memory, 1});
}

// The last resort, and the only one that makes the host wait: there is enough free memory, but not
// in one piece. Free pages are unmapped and mapped again side by side.
heap::block* pool_core::from_moved_pages(const request& need) {
  settle();
  if (auto* block = from_clean_memory(need)) return block;
  if (backing_->kind() == pool_backing::plain && capture_open_in(context_)) return nullptr;

  const std::size_t before = backing_->reserved_bytes();
  retire_clean(before - std::min(before, need.size));
  const bool any_retired = backing_->reserved_bytes() < before;
  heap::block* block = nullptr;
  try {
    if (any_retired) block = from_new_memory(need);
  } catch (...) {
    backing_->release_retired();
    throw;
  }
  backing_->release_retired();
  if (block != nullptr && backing_->kind() == pool_backing::virtual_memory) ++counters_.remaps;
  return block;
}

}  // namespace headrace::library
