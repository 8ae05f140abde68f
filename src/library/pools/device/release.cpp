// Freeing a block that more than its own stream may be using.

#include "library/context.hpp"
#include "library/pools/device/core.hpp"
#include "library/pools/device/sanitizer.hpp"

namespace headrace::library {

pool_core::located pool_core::locate(std::uint64_t address, const char* action) {
  const auto live_block_in = [&](arena& home) -> heap::block* {
    const std::lock_guard lock(home.lock);
    heap::block* block = home.heap.find(address);
    if (block == nullptr || block->tag == quarantined) return nullptr;
    block->tag = watched;  // from here on, a racing second free comes this way too
    return block;
  };
  if (arena* hinted = index_.by_address(address)) {
    if (heap::block* block = live_block_in(*hinted)) return {*hinted, *block};
  }
  for (const auto& home : arenas_) {
    if (heap::block* block = live_block_in(*home)) return {*home, *block};
  }
  fail_not_live(address, action);
}

bool pool_core::is_own_stream(const arena& home, CUstream stream) const {
  if (const auto graph = graph_of(stream)) {
    const auto known = capture_arenas_.find(capture_key(*graph, stream));
    return known != capture_arenas_.end() && known->second == &home;
  }
  if (stream == CU_STREAM_LEGACY) return home.stream_id == legacy_stream_id;
  return !is_capturing(stream) && home.stream_id == id_of(stream);
}

void pool_core::free_block(arena& home, heap::block& block) const {
  if (sanitized_) sanitizer::remove_block(block.start);
  const std::lock_guard lock(home.lock);
  home.heap.free(&block);
}

void pool_core::deallocate(std::uint64_t address, CUstream stream) {
  const slow_scope scope(*this);
  const auto [home, block] = locate(address, "free");
  const auto mark = marks_.find(address);
  block_users users = mark != marks_.end() ? mark->second : block_users{};

  const bool elsewhere = stream != nullptr && !is_own_stream(home, stream);
  if (stream == nullptr) {
    // With no stream to ask, assume that this thread's captures have used the block.
    for (const auto& graph : graphs_open_on_this_thread()) {
      if (graph != home.graph) users.add(graph);
    }
  } else if (elsewhere && is_capturing(stream)) {
    users.add(graph_of(stream));
    users.add(context_of(stream));
  }
  const bool shared = !users.contexts.empty() || !users.graphs.empty();
  // To the sanitizer, a block that a graph has freed must look live when the graph is replayed.
  const bool for_graph = home.graph != nullptr && (shared || elsewhere || sanitized_);

  const quarantine::entry held{&block, block.size, &home};
  if (shared || for_graph) {
    users.add(home.graph);
    users.add(context_);
    if (elsewhere) users.add(context_of(stream));
    quarantine_.hold(held, std::move(users));
  } else if (elsewhere) {
    quarantine_.hold_behind(stream, held);
  } else {
    free_block(home, block);
    return;
  }
  if (mark != marks_.end()) marks_.erase(mark);
  const std::lock_guard lock(home.lock);
  block.tag = quarantined;
}

void pool_core::mark_used(std::uint64_t address, CUstream stream) {
  // Before the pool's context is made current, since a default stream here is the caller's.
  const driver::relaxed_capture_scope relaxed;
  CUcontext context = context_of(stream);
  const auto graph = graph_of(stream);

  const slow_scope scope(*this);
  const auto [home, block] = locate(address, "mark");
  if (context == context_ && is_own_stream(home, stream)) return;
  block_users& users = marks_[address];
  users.add(context);
  users.add(graph);
}

}  // namespace headrace::library
