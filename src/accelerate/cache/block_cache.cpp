#include "accelerate/cache/block_cache.hpp"

#include "accelerate/activity.hpp"
#include "accelerate/cache/store.hpp"
#include "accelerate/counting.hpp"
#include "driver/captures.hpp"
#include "driver/scopes.hpp"
#include "os/threads.hpp"
#include "transfer/pinning.hpp"

namespace headrace::accelerate {
namespace {

constinit std::atomic<bool> keeping_stopped{false};

bool is_small(const request& asked) { return asked.bytes() < machine::driver_page_bytes; }

bool is_plain_request(const request& asked) {
  constexpr unsigned known = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  return asked.kind == block_kind::device || (asked.flags & ~known) == 0;
}

}  // namespace

std::optional<block> reuse_block(const request& asked) {
  if (!(is_small(asked) ? any_page_kept : any_block_kept)) return std::nullopt;
  const intervention inside;
  if (!inside || !locked_ledger()->has_kept(asked)) return std::nullopt;
  const policy::stopwatch watch;
  const driver::relaxed_capture_scope relaxed;
  const auto context = find_context(asked.context);
  const auto zeroing_ended =
      context && context->is_same_context() ? context->zeroing_ended() : std::nullopt;
  if (!zeroing_ended) return std::nullopt;
  const auto reused = locked_ledger()->reuse(asked, os::forks(), *zeroing_ended);
  if (!reused) {
    if (!is_small(asked)) count_passed(technique::cache, policy::reason::still_zeroing);
    return std::nullopt;
  }
  if (!still_exists(*reused)) {
    locked_ledger()->forget(reused->address);
    return std::nullopt;
  }
  if (asked.kind == block_kind::pinned && !reused->shares_page()) {
    transfer::zero_host_memory(driver::pointer_to(reused->address), reused->bytes);
  }
  count_reuse(asked.kind);
  locked_ledger()->note_served(reused->address, watch.seconds());
  return reused;
}

new_block::new_block(const request& asked) : asked_(asked) {
  if (is_small(asked)) {
    placing_.emplace(submission::without_work);
  } else {
    began_ = std::chrono::steady_clock::now();
  }
}

void new_block::track(CUdeviceptr address, std::size_t bytes) const try {
  if (!tracks_blocks() || bytes == 0) return;
  block allocated{asked_, address, bytes, is_plain_request(asked_), os::forks()};
  if (allocated.shares_page() && locked_ledger()->add_beside_neighbour(allocated)) return;

  const auto now = std::chrono::steady_clock::now();
  if (!is_small(asked_))
    allocated.made_seconds = std::chrono::duration<double>(now - began_).count();
  unsigned long long page_id = 0;
  if (allocated.shares_page() && allocated.page() == address) {
    driver::cu().cuPointerGetAttribute(&page_id, CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, address);
  }
  // The driver can take longer to pin a block than a size is remembered.
  const auto asked_at = is_small(asked_) ? now : began_;
  if (locked_ledger()->add(allocated, page_id, asked_at)) count_reuse(asked_.kind);
} catch (const std::bad_alloc&) {
  stop_keeping_blocks();
}

bool is_in_kept_block(CUdeviceptr address) {
  if (os::is_forked_child()) return false;
  const auto kept = locked_ledger()->kept_at(address);
  return kept && still_exists(*kept);
}

bool was_freed_already(CUdeviceptr address) {
  const bool is_being_freed = locked_ledger()->is_being_freed(address);
  return is_being_freed || looks_freed(address);
}

void never_keep_block(CUdeviceptr address) {
  if (tracks_blocks()) locked_ledger()->never_keep(address);
}

void note_copy(CUdeviceptr to, CUdeviceptr from, CUstream stream) {
  if (!tracks_blocks()) return;
  CUcontext copier = nullptr;
  if (!driver::any_capture_open()) driver::cu().cuStreamGetCtx(stream, &copier);
  const locked_ledger blocks;
  blocks->never_keep(to, copier);
  blocks->never_keep(from, copier);
}

void stop_keeping_blocks() { keeping_stopped = true; }
bool has_stopped_keeping_blocks() { return keeping_stopped; }

bool empty_cache() {
  if (!has_ever_kept() || os::is_forked_child()) return false;
  while (release_oldest([](const block&) { return true; }, ledger::time_point::max())) {
  }
  await_releases();
  return true;
}

std::size_t kept_device_bytes() {
  if (!any_block_kept || os::is_forked_child()) return 0;
  const auto current = find_context(driver::current_context());
  if (!current) return 0;
  std::size_t total = 0;
  const auto contexts = locked_ledger()->contexts_with_kept_blocks();
  for (CUcontext handle : contexts) {
    const auto other = find_context(handle);
    if (!other || other->device().handle != current->device().handle) continue;
    total += locked_ledger()->kept_bytes([&](const block& each) {
      return each.asked.context == handle &&
             (each.asked.kind == block_kind::device || current->device().integrated);
    });
  }
  return total;
}

void drop_blocks_of(CUcontext context) {
  if (tracks_blocks()) locked_ledger()->drop_context(context);
}

}  // namespace headrace::accelerate
