#pragma once

#include <headrace/device_pool.hpp>
#include <mutex>
#include <unordered_map>

#include "driver/scopes.hpp"
#include "library/pools/device/arena_index.hpp"
#include "library/pools/device/backing.hpp"
#include "library/pools/quarantine.hpp"

namespace headrace::library {

// Note [The device pool]
//
// Each stream has an arena: a heap of whole pages behind a lock of its own. A block always returns
// to the arena that it came from. If it is freed on that arena's stream, stream order makes it safe
// to reuse at once, with no event. Those are the fast paths, in device_pool.cpp. Otherwise it waits
// in the quarantine first (release.cpp).
//
// Arenas are keyed by stream id, which unlike a handle is never reused. A stream's handle may not
// be used later, so the only way to learn that its work is done is a fence after the whole context.
// Free memory therefore passes between arenas in three steps: it is gathered into a parcel, a fence
// is placed, and once that has passed the memory is `clean_`, which is safe for anyone. An arena
// that runs out tries the sources in refill.cpp, cheapest first.
//
// A stream that is being captured gets a separate arena, filled with clean or new memory only,
// since the graph may be launched on any stream. Nothing leaves it while the graph can be replayed.
//
// `mutex_` guards all but the arenas' heaps and is taken before any arena's lock. Only slow paths
// take it, and they do hold it across driver calls.
class pool_core {
 public:
  explicit pool_core(const device_pool_options& options);
  ~pool_core();

  /// Destroys `core` once no graph needs it, which may be during a later call.
  static void dispose(std::unique_ptr<pool_core> core) noexcept;

  // Null or false leaves the call to the slow path.
  void* try_allocate(std::size_t bytes, CUstream stream);
  bool try_deallocate(std::uint64_t address, CUstream stream);
  bool try_deallocate(std::uint64_t address);
  bool is_on_stream(std::uint64_t address, CUstream stream) const;

  [[gnu::noinline]] void* allocate(std::size_t bytes, CUstream stream);
  /// A null `stream` is the block's own.
  [[gnu::noinline]] void deallocate(std::uint64_t address, CUstream stream);
  void mark_used(std::uint64_t address, CUstream stream);
  void reserve(std::size_t bytes);
  std::size_t trim(std::size_t keep_bytes);
  device_pool_statistics statistics();

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] pool_backing kind() const { return backing_->kind(); }

 private:
  /// What every slow path runs under.
  class slow_scope {
   public:
    explicit slow_scope(pool_core& pool) : lock_(pool.mutex_), context_(pool.context_) {}

   private:
    std::lock_guard<std::mutex> lock_;
    driver::context_scope context_;
    driver::relaxed_capture_scope relaxed_;
  };

  /// Free memory on its way from one arena to the others.
  struct parcel {
    std::vector<heap::range> ranges;
    arena* source = nullptr;      ///< may take it back without waiting
    std::shared_ptr<fence> done;  ///< null until one could be placed
  };

  struct request {
    arena& home;
    std::size_t size;
    CUstream stream;
  };

  struct located {
    arena& home;
    heap::block& block;
  };

  /// A capture's id and a handle. A stream cannot be destroyed while it is being captured.
  using capture_stream = std::pair<std::uint64_t, const void*>;

  /// The legacy stream needs no driver call: it is never destroyed and cannot be captured.
  static constexpr std::uint64_t legacy_stream_id = arena::no_stream - 1;

  // device_pool.cpp
  bool is_running(CUstream stream) const;
  bool identify(CUstream stream, std::uint64_t& id) const;
  template <class Predicate>
  bool free_if(std::uint64_t address, Predicate on_own_stream);

  // core.cpp
  static capture_stream capture_key(const captured_graph& graph, CUstream stream);
  arena& arena_for(CUstream stream);
  arena& arena_for_capture(CUstream stream);
  arena& unused_arena();
  static void assign(arena& home, std::uint64_t stream_id, CUstream handle);
  static bool kept_for_graph(const arena& home);
  bool needed_by_graph();

  // refill.cpp. Each source returns the block, or null if it could not help.
  heap::block* refill(const request& need);
  heap::block* from_own_memory(const request& need);
  heap::block* from_clean_memory(const request& need);
  heap::block* from_idle_streams(const request& need);
  heap::block* from_new_memory(const request& need);
  heap::block* from_busy_streams(const request& need, std::size_t page);
  heap::block* from_moved_pages(const request& need);
  heap::block* give(const request& need, std::span<const heap::range> ranges);
  void count_growth();
  static std::size_t generous_size(const request& need);

  // sharing.cpp
  void gather(std::size_t page, const arena* except);
  void gather_quarantined();
  std::shared_ptr<fence> fence_parcels(fence::blocking mode);
  void collect();
  void settle();
  void retire_clean(std::size_t target);

  // release.cpp
  located locate(std::uint64_t address, const char* action);
  bool is_own_stream(const arena& home, CUstream stream) const;
  void free_block(arena& home, heap::block& block) const;

  // report.cpp
  device_pool_statistics statistics_under_lock();
  [[noreturn]] void fail_out_of_memory(std::size_t bytes);
  [[noreturn]] void fail_not_live(std::uint64_t address, const char* action);

  // Constant, and all that the fast paths read beside the index.
  PFN_cuStreamGetId_v12000 get_stream_id_;
  PFN_cuStreamIsCapturing_v10000 get_capture_status_;
  CUcontext context_;
  CUdevice device_;
  bool share_before_growing_;
  bool sanitized_;
  arena_index index_;

  std::mutex mutex_;
  std::unique_ptr<backing> backing_;
  std::vector<std::unique_ptr<arena>> arenas_;
  std::unordered_map<std::uint64_t, arena*> stream_arenas_;
  std::map<capture_stream, arena*> capture_arenas_;
  heap::range_heap clean_;
  std::vector<parcel> parcels_;
  quarantine quarantine_;
  std::unordered_map<std::uint64_t, block_users> marks_;  ///< by the address of a watched block
  device_pool_statistics counters_;                       ///< the peak and the event counts only
};

}  // namespace headrace::library
