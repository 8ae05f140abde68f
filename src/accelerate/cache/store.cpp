#include "accelerate/cache/store.hpp"

#include <algorithm>
#include <cassert>
#include <shared_mutex>
#include <thread>

#include "accelerate/cache/arrays.hpp"
#include "accelerate/cache/block_cache.hpp"
#include "accelerate/cache/shortcut.hpp"
#include "accelerate/counting.hpp"
#include "accelerate/pinning/fast_pins.hpp"
#include "accelerate/settings.hpp"
#include "driver/pointer.hpp"
#include "driver/scopes.hpp"
#include "os/cgroup.hpp"
#include "os/threads.hpp"

namespace headrace::accelerate {
namespace {

constinit std::mutex ledger_mutex;

// Shared by all that have a kept block on its way out. Each may be waiting for another GPU.
constinit std::shared_mutex release_mutex;

std::atomic<std::thread::id> ledger_holder;  // for checking the lock order
constinit std::atomic<bool> ever_kept{false};
constinit std::array<policy::referee, 2> cache_referees;

// A GPU that shares the host's memory counts the page cache as used, though that would give way.
bool measure_low_memory(const context_state& context, block_kind kind) {
  const driver::relaxed_capture_scope relaxed;
  os::host_memory memory;
  if (kind == block_kind::pinned || context.device().integrated) {
    memory = os::read_host_memory();
  } else if (driver::cu().cuMemGetInfo(&memory.available, &memory.total) != CUDA_SUCCESS) {
    return true;
  }
  return memory.available < memory.total / 10;
}

CUresult free_listed(const block& listed) {
  return listed.asked.is_array() ? driver::cu().cuArrayDestroy(array_at(listed.address))
                                 : driver_free(listed.address, listed.asked.kind);
}

// Only its context's end can take an array away unseen, so the context's identity stands for it.
unsigned long long identity_of_array(const block& array) {
  unsigned long long id = 0;
  return driver::cu().cuCtxGetId(array.asked.context, &id) == CUDA_SUCCESS ? id + 1 : 0;
}

}  // namespace

locked_ledger::locked_ledger() {
  assert(ledger_holder != std::this_thread::get_id());
  ledger_mutex.lock();
  ledger_holder.store(std::this_thread::get_id(), std::memory_order_relaxed);
  // The node that its last life left is still spare, so this cannot run out of memory.
  if (const auto live = repeated_small_block.close()) (*this)->add_beside_neighbour(*live);
}

locked_ledger::~locked_ledger() {
  any_block_kept.store((*this)->kept_count() > 0, std::memory_order_release);
  any_page_kept.store((*this)->keeps_pages(), std::memory_order_release);
  ledger_holder.store({}, std::memory_order_relaxed);
  ledger_mutex.unlock();
}

ledger* locked_ledger::operator->() const {
  static auto* const blocks = new ledger;  // outlives the program's static destructors
  return blocks;
}

CUresult driver_free(CUdeviceptr address, block_kind kind) {
  assert(ledger_holder != std::this_thread::get_id());
  if (kind == block_kind::device) return driver::cu().cuMemFree(address);
  if (const auto result = free_fast_pin(address)) return *result;
  return driver::cu().cuMemFreeHost(driver::pointer_to(address));
}

CUresult free_or_list_again(block freed) {
  const CUresult result = free_listed(freed);
  if (result != CUDA_SUCCESS) {
    freed.keepable = false;
    locked_ledger()->add(freed, 0, std::chrono::steady_clock::now());
  }
  return result;
}

bool confirm_with_driver(block& listed) {
  if (listed.asked.is_array()) {
    listed.buffer_id = identity_of_array(listed);
    return listed.buffer_id != 0;
  }
  const driver::pointer_info actual = driver::describe_pointer(listed.address);
  listed.buffer_id = actual.buffer_id;
  return actual.kind == (listed.asked.kind == block_kind::device ? driver::memory_kind::device
                                                                 : driver::memory_kind::pinned) &&
         actual.start == listed.address && actual.bytes == listed.bytes &&
         actual.context == listed.asked.context;
}

bool still_exists(const block& kept) {
  if (kept.asked.is_array()) return identity_of_array(kept) == kept.buffer_id;
  const driver::pointer_info now = driver::describe_pointer(kept.address);
  return now.kind != driver::memory_kind::pageable && now.buffer_id == kept.buffer_id;
}

void release_kept(const block& kept) {
  if (!still_exists(kept)) return;
  const driver::relaxed_capture_scope relaxed;
  const driver::context_scope owner(kept.asked.context);
  free_listed(kept);
}

bool release_oldest(const ledger::block_filter& matches, ledger::time_point kept_before) {
  assert(ledger_holder != std::this_thread::get_id());
  const std::shared_lock releasing(release_mutex);
  const auto evicted = locked_ledger()->evict(matches, kept_before);
  std::ranges::for_each(evicted, release_kept);
  return !evicted.empty();
}

void await_releases() { const std::lock_guard none_under_way(release_mutex); }

bool tracks_blocks() { return !current_settings().no_cache && !os::is_forked_child(); }

void note_kept() { ever_kept = true; }
bool has_ever_kept() { return ever_kept; }

void count_reuse(block_kind kind) {
  count(kind == block_kind::device ? totals().device_reuses : totals().pinned_reuses);
}

// Any context can copy an array as a peer would, and `note_copy` sees only addresses.
policy::sharing sharing_of(const block& freed) {
  return {
      .peer_access = has_stopped_keeping_blocks() || (freed.asked.is_array() && several_contexts),
      .several_contexts = several_contexts};
}

policy::referee& cache_referee(block_kind kind) {
  return cache_referees[static_cast<std::size_t>(kind)];
}

double seconds_without_cache(const machine::profile& costs, block_kind kind, std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, machine::driver_page_bytes);
  if (kind == block_kind::device) return costs.device_alloc.seconds_for(bytes);
  return policy::pins_fast(costs, bytes)
             ? costs.fast_pin.seconds_for(bytes) + costs.fast_unpin.seconds_for(bytes)
             : costs.driver_pin.seconds_for(bytes) + costs.driver_unpin.seconds_for(bytes);
}

bool memory_is_low(context_state& context, block_kind kind) {
  auto& [checked, low] = context.low_memory[static_cast<std::size_t>(kind)];
  const auto now = std::chrono::steady_clock::now();
  if (now - checked.load() > std::chrono::milliseconds(200)) {
    low = measure_low_memory(context, kind);
    checked = now;
  }
  return low;
}

std::size_t cache_limit(const context_state& context, block_kind kind) {
  if (const auto& chosen = current_settings().cache_limit) return *chosen;
  if (kind == block_kind::device)
    return policy::default_cache_limit(kind, context.device().total_bytes);
  static const std::size_t host_share =
      policy::default_cache_limit(kind, os::read_host_memory().total);
  return host_share;
}

}  // namespace headrace::accelerate
