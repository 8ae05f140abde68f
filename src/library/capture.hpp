#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "driver/api.hpp"

// Note [Graph captures]
//
// The pools must know two things about a capture after the call that showed it to them, and may
// not keep the caller's stream to ask.
//
// Whether its graph can still run: the graph is given a CUDA user object, which its clones and
// executables inherit, and whose destructor runs when the last of them and its launches are gone.
//
// Whether it is still open, since a context-wide fence would invalidate it: a stream of ours joins
// the capture without adding work, and so reads as capturing until the capture ends. Captures on
// blocking streams also show on the legacy stream. Any other capture cannot be seen.
namespace headrace::library {

/// The graph that one capture makes.
struct captured_graph {
  std::uint64_t capture_id = 0;
  std::atomic<bool> replayable{true};
};

using graph_list = std::vector<std::shared_ptr<const captured_graph>>;

/// Whether `stream` is in a capture, valid or not.
bool is_capturing(CUstream stream);

/// The graph that `stream` is being captured into, or null if there is none or the capture has
/// been invalidated. Use it in relaxed capture mode.
std::shared_ptr<const captured_graph> graph_of(CUstream stream);

bool capture_open_in(CUcontext context);

/// The graphs of the open captures that the calling thread has passed to `graph_of`.
graph_list graphs_open_on_this_thread();

/// Set while a capture known to `graph_of` may be open. The two functions above clear it.
inline constinit std::atomic<bool> capture_may_be_open{false};

}  // namespace headrace::library
