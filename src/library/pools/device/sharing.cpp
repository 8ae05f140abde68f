// How free memory leaves an arena: for other arenas, or back to the device.

#include "library/pools/device/core.hpp"
#include "library/pools/device/sanitizer.hpp"

namespace headrace::library {

void pool_core::gather(std::size_t page, const arena* except) {
  bool any = false;
  for (const auto& home : arenas_) {
    if (home.get() == except || kept_for_graph(*home)) continue;
    const std::lock_guard lock(home->lock);
    std::vector<heap::range> ranges = home->heap.take_free(page);
    if (ranges.empty()) continue;
    parcels_.push_back({std::move(ranges), home.get()});
    any = true;
  }
  if (any) ++counters_.transfers;
}

void pool_core::gather_quarantined() {
  parcel& sent = parcels_.emplace_back();
  for (const quarantine::entry& held : quarantine_.take_fenced_by(context_)) {
    arena& home = *static_cast<arena*>(held.owner);
    if (sanitized_) sanitizer::remove_block(held.block->start);
    const std::lock_guard lock(home.lock);
    sent.ranges.push_back(home.heap.remove(held.block));
  }
}

// Returns the new fence, which comes after every parcel's, or null if none was needed or possible.
std::shared_ptr<fence> pool_core::fence_parcels(fence::blocking mode) {
  std::shared_ptr<fence> done;
  for (parcel& sent : parcels_) {
    if (sent.done != nullptr) continue;
    if (done == nullptr) done = fence::after({&context_, 1}, mode);
    if (done == nullptr) break;
    sent.done = done;
  }
  return done;
}

// Takes in whatever has stopped being used, without waiting.
void pool_core::collect() {
  for (const quarantine::entry& held : quarantine_.collect()) {
    free_block(*static_cast<arena*>(held.owner), *held.block);
  }
  bool passing = true;  // fences pass in the order of the parcels
  std::erase_if(parcels_, [&](const parcel& sent) {
    passing = passing && sent.done != nullptr && sent.done->passed();
    if (!passing) return false;
    for (const heap::range& memory : sent.ranges) clean_.add(memory);
    if (sent.source != nullptr) sent.source->robbed_at = std::chrono::steady_clock::now();
    return true;
  });
}

// Waits until all free memory is clean. During a capture that can cover only what has a fence.
void pool_core::settle() {
  constexpr auto mode = fence::blocking::allowed;
  quarantine_.start_fence(mode);
  quarantine_.wait();
  collect();
  if (fence::possible(context_, mode)) {
    gather(heap::alignment, nullptr);
    fence_parcels(mode);
  }
  for (const parcel& sent : parcels_) {
    if (sent.done != nullptr) sent.done->wait();
  }
  collect();
}

void pool_core::retire_clean(std::size_t target) {
  for (const heap::range& unused : clean_.take_free()) {
    for (const heap::range& rest : backing_->retire(unused, target)) clean_.add(rest);
  }
}

std::size_t pool_core::trim(std::size_t keep_bytes) {
  dispose(nullptr);
  const slow_scope scope(*this);
  const std::size_t before = backing_->reserved_bytes();
  if (before <= keep_bytes || capture_open_in(context_)) return 0;
  settle();
  retire_clean(keep_bytes);
  backing_->release_retired();
  return before - backing_->reserved_bytes();
}

}  // namespace headrace::library
