// The pool's life, and which arena serves which stream.

#include "library/pools/device/core.hpp"

#include <algorithm>

#include "library/context.hpp"
#include "library/pools/device/sanitizer.hpp"

namespace headrace::library {
namespace {

// Pools that their owners have destroyed, and that a graph still needs.
struct waiting_room {
  std::mutex mutex;
  std::vector<std::unique_ptr<pool_core>> cores;

  static waiting_room& instance() {
    static auto* const room = new waiting_room;  // outlives every static pool
    return *room;
  }
};

}  // namespace

pool_core::pool_core(const device_pool_options& options)
    : get_stream_id_(driver::cu().cuStreamGetId),
      get_capture_status_(driver::cu().cuStreamIsCapturing),
      context_(context_for(options.device)),
      device_(device_of(context_)),
      share_before_growing_(options.share_before_growing),
      sanitized_(sanitizer::attached()) {
  const slow_scope scope(*this);
  backing_ = make_backing(device_, options);
}

pool_core::~pool_core() {
  const slow_scope scope(*this);
  // Unmapping, unlike `cuMemFree`, does not wait for the work that uses the memory.
  detail::in_destructor([&] {
    quarantine_.start_fence(fence::blocking::allowed);
    quarantine_.wait();
  });
  if (backing_->reserved_bytes() != 0) driver::cu().cuCtxSynchronize();
  backing_.reset();
}

bool pool_core::needed_by_graph() {
  const slow_scope scope(*this);
  const auto marked = [](const auto& mark) { return mark.second.any_graph_replayable(); };
  // An open capture counts, because waiting for the device would invalidate it.
  return std::ranges::any_of(arenas_, [](auto& home) { return kept_for_graph(*home); }) ||
         std::ranges::any_of(marks_, marked) || quarantine_.graph_bytes() != 0 ||
         capture_open_in(context_);
}

void pool_core::dispose(std::unique_ptr<pool_core> core) noexcept {
  detail::in_destructor([&] {
    waiting_room& room = waiting_room::instance();
    const std::lock_guard lock(room.mutex);
    if (core != nullptr) room.cores.push_back(std::move(core));
    std::erase_if(room.cores, [](auto& waiting) { return !waiting->needed_by_graph(); });
  });
}

bool pool_core::kept_for_graph(const arena& home) {
  return home.graph != nullptr && home.graph->replayable.load(std::memory_order_acquire);
}

void pool_core::assign(arena& home, std::uint64_t stream_id, CUstream handle) {
  const std::lock_guard lock(home.lock);
  home.stream_id = stream_id;
  home.handle = handle;
}

// Nothing says when a stream is destroyed, so an arena is reused once all its memory has gone.
arena& pool_core::unused_arena() {
  for (const auto& home : arenas_) {
    {
      const std::lock_guard lock(home->lock);
      if (home->heap.total_bytes() != 0 || kept_for_graph(*home)) continue;
    }
    for (parcel& sent : parcels_) {
      if (sent.source == home.get()) sent.source = nullptr;
    }
    stream_arenas_.erase(home->stream_id);
    std::erase_if(capture_arenas_, [&](const auto& keyed) { return keyed.second == home.get(); });
    assign(*home, arena::no_stream, nullptr);
    home->graph.reset();
    home->grown_to = 0;
    home->robbed_at = {};
    return *home;
  }
  return *arenas_.emplace_back(std::make_unique<arena>());
}

arena& pool_core::arena_for(CUstream stream) {
  if (is_capturing(stream)) {
    require_stream_in(context_, stream, "device_pool");
    return arena_for_capture(stream);
  }

  const std::uint64_t id = stream == CU_STREAM_LEGACY ? legacy_stream_id : id_of(stream);
  auto known = stream_arenas_.find(id);
  if (known == stream_arenas_.end()) {
    require_stream_in(context_, stream, "device_pool");
    arena& home = unused_arena();
    // The per-thread handle names a different stream on each thread.
    assign(home, id, stream == CU_STREAM_PER_THREAD ? nullptr : stream);
    known = stream_arenas_.emplace(id, &home).first;
  }
  if (!sanitized_) index_.set_stream(id, known->second);
  return *known->second;
}

arena& pool_core::arena_for_capture(CUstream stream) {
  const auto graph = graph_of(stream);
  if (graph == nullptr) {
    driver::fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "allocating in a graph capture");
  }
  const auto key = capture_key(*graph, stream);
  auto known = capture_arenas_.find(key);
  if (known == capture_arenas_.end()) {
    arena& home = unused_arena();
    home.graph = graph;
    known = capture_arenas_.emplace(key, &home).first;
  }
  return *known->second;
}

pool_core::capture_stream pool_core::capture_key(const captured_graph& graph, CUstream stream) {
  static constinit thread_local char this_thread = 0;
  return {graph.capture_id,
          stream == CU_STREAM_PER_THREAD ? &this_thread : static_cast<const void*>(stream)};
}

}  // namespace headrace::library
