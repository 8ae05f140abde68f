#pragma once

// The block cache as the hooks see it. See Note [The block cache].

#include <atomic>
#include <optional>

#include "accelerate/activity.hpp"
#include "accelerate/cache/block.hpp"

namespace headrace::accelerate {

/// A kept block for this request, or nothing if the driver has to make one.
std::optional<block> reuse_block(const request& asked);

/// Surrounds an allocation that the cache did not serve.
class new_block {
 public:
  explicit new_block(const request& asked);

  /// Notes the block that it has made.
  void track(CUdeviceptr address, std::size_t bytes) const;

 private:
  const request& asked_;
  std::chrono::steady_clock::time_point began_;  // not read for a small block, to save the time
  std::optional<submission> placing_;            // keeps the trimmer off a small block's page
};

/// The program's free: waits for the device, then keeps the block or gives it to the driver.
/// Nothing, unless a live block of that kind starts here.
std::optional<CUresult> free_block(CUdeviceptr address, block_kind kind);

/// Its `cuMemFreeAsync`, which keeps nothing.
CUresult free_block_in_stream(CUdeviceptr address, CUstream stream);

/// Whether any block is kept. Every copy asks, so this is read without the ledger's lock.
inline constinit std::atomic<bool> any_block_kept{false};

bool is_in_kept_block(CUdeviceptr address);

/// Whether the program has freed the block that holds this address, though the driver has not.
inline bool looks_freed(CUdeviceptr address) {
  return any_block_kept.load(std::memory_order_acquire) && is_in_kept_block(address);
}

/// `looks_freed`, or another thread is freeing it at this moment.
bool was_freed_already(CUdeviceptr address);

/// Work that we cannot wait for may now use this block, so it will really be freed.
void never_keep_block(CUdeviceptr address);

/// A block that another context's stream copies will really be freed: we wait only for its own.
void note_copy(CUdeviceptr to, CUdeviceptr from, CUstream stream);

/// Other devices can now use our blocks, and a free would have to wait for them too.
void stop_keeping_blocks();
bool has_stopped_keeping_blocks();

/// Gives every kept block to the driver. False if there can have been none.
bool empty_cache();

/// Device memory that is only held by the cache, for the current context's GPU.
std::size_t kept_device_bytes();

void drop_blocks_of(CUcontext context);

/// Makes a driver call, and once more with the cache emptied if it runs out of memory.
template <class Call, class... Arguments>
CUresult retry_if_out_of_memory(const Call& call, Arguments... arguments) {
  const CUresult result = call(arguments...);
  return result == CUDA_ERROR_OUT_OF_MEMORY && empty_cache() ? call(arguments...) : result;
}

}  // namespace headrace::accelerate
