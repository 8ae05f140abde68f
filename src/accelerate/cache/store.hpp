#pragma once

// The process's one ledger, and the ways in which kept blocks leave it.

#include <atomic>
#include <mutex>

#include "accelerate/cache/ledger.hpp"
#include "accelerate/contexts.hpp"
#include "policy/referee.hpp"

namespace headrace::accelerate {

/// The ledger, for as long as this lives: a temporary holds the lock to the end of its statement.
/// Make no CUDA call meanwhile.
class locked_ledger {
 public:
  locked_ledger();
  ~locked_ledger();
  locked_ledger(const locked_ledger&) = delete;
  locked_ledger& operator=(const locked_ledger&) = delete;

  ledger* operator->() const;
};

/// Whether any small block is kept. Read without the ledger's lock.
inline constinit std::atomic<bool> any_page_kept{false};

/// Frees for real, whoever made the memory. Like any free, this waits for the device.
CUresult driver_free(CUdeviceptr address, block_kind kind);

/// `driver_free` for a block that the program frees. If that fails, it is listed as live again.
CUresult free_or_list_again(block freed);

/// Whether the driver's block is the one that we have listed. Notes its identity, for
/// `still_exists`.
bool confirm_with_driver(block& listed);

/// False if the block has been freed behind our back, with its context for example.
bool still_exists(const block& kept);

/// `driver_free` for a block that has left the ledger, from any thread and during a capture too.
void release_kept(const block& kept);

/// Releases what `ledger::evict` gives up. False if there is none.
bool release_oldest(const ledger::block_filter& matches, ledger::time_point kept_before);

/// Returns once the driver has the blocks that other threads are releasing.
void await_releases();

/// False with `--no-cache`, and in a forked child.
bool tracks_blocks();

/// From now on, a call that runs out of memory is worth another try.
void note_kept();
bool has_ever_kept();

void count_reuse(block_kind kind);

/// What lets other contexts use this block.
policy::sharing sharing_of(const block& freed);

policy::referee& cache_referee(block_kind kind);

/// What the profile expects of an allocation and its free, if the block is not kept.
double seconds_without_cache(const machine::profile& costs, block_kind kind, std::size_t bytes);

/// Whether the GPU or the host has so little memory left that none should be kept. Looks again only
/// a few times a second. The context must be current.
bool memory_is_low(context_state& context, block_kind kind);

/// The most memory of this kind that may be kept.
std::size_t cache_limit(const context_state& context, block_kind kind);

}  // namespace headrace::accelerate
