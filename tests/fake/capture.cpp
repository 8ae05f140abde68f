#include "fake/capture.hpp"

#include <algorithm>
#include <utility>

#include "fake/export.hpp"

namespace headrace::fake {
namespace {

thread_local CUstreamCaptureMode thread_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

auto& open_captures() { return global<std::vector<std::shared_ptr<capture>>>(); }

template <class Predicate>
void refuse_where(Predicate conflicts, CUresult result) {
  bool refused = false;
  for (const auto& each : open_captures()) {
    if (conflicts(*each)) refused = each->invalidated = true;
  }
  require(!refused, result);
}

// The legacy stream waits for every blocking stream, so it cannot be used while one is captured.
bool entangles(const capture& open, const stream& queue) {
  return queue.is_legacy() && std::ranges::any_of(open.streams, [&](const auto& member) {
           return member->owner == queue.owner && member->blocking();
         });
}

void refuse_if_entangled(const stream& queue) {
  refuse_where([&](const capture& open) { return entangles(open, queue); },
               CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

// Returns the graph, whose handle stays valid only if the caller adds it again.
std::shared_ptr<graph> close_capture(capture& ended) {
  const auto alive = ended.streams.front()->capturing;
  for (const auto& member : std::exchange(ended.streams, {})) {
    member->capturing = nullptr;
    member->captured_before.clear();
  }
  std::erase(open_captures(), alive);
  graph_handles().all().erase(reinterpret_cast<CUgraph>(ended.result.get()));
  return std::move(ended.result);
}

void begin_capture(CUstream handle, CUstreamCaptureMode mode) {
  const auto origin = stream_at(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!origin->is_legacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!origin->capturing, CUDA_ERROR_ILLEGAL_STATE);
  origin->capturing = std::make_shared<capture>(
      capture{next_id(), mode, std::this_thread::get_id(), {origin}, std::make_shared<graph>()});
  graph_handles().add(origin->capturing->result);
  open_captures().push_back(origin->capturing);
}

void begin_global_capture(CUstream handle) { begin_capture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL); }

// These two ignore the graph that they are given, and end with a new one.
void begin_capture_to_graph(CUstream handle, CUgraph, const CUgraphNode*, const void*, size_t,
                            CUstreamCaptureMode mode) {
  begin_capture(handle, mode);
}

void begin_recapture(CUstream handle, CUstreamCaptureMode mode, CUgraph, void*, void*) {
  begin_capture(handle, mode);
}

void end_capture(CUstream handle, CUgraph* graph_handle) {
  const auto origin = stream_at(handle);
  const auto ended = origin->capturing;
  if (graph_handle != nullptr) *graph_handle = nullptr;
  require(ended != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  if (ended->streams.front() != origin) invalidate(*ended, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  const bool joined = origin->captured_before.size() == ended->result->nodes.size();
  auto result = close_capture(*ended);
  require(
      ended->mode == CU_STREAM_CAPTURE_MODE_RELAXED || ended->thread == std::this_thread::get_id(),
      CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  require(!ended->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  if (graph_handle != nullptr) *graph_handle = graph_handles().add(std::move(result));
}

// There is no graphics API here, so what is captured goes nowhere.
void begin_capture_to_graphics(CUstream handle, void*) {
  begin_capture(handle, CU_STREAM_CAPTURE_MODE_RELAXED);
}

void end_capture_to_graphics(CUstream handle) { end_capture(handle, nullptr); }

void get_capture_info_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                         CUgraph* graph_handle, const CUgraphNode** dependencies,
                         const void** edges, size_t* dependency_count) {
  const auto queue = stream_at(handle);
  for (const auto& open : open_captures()) {
    require(!entangles(*open, *queue), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  const capture* open = queue->capturing.get();
  out(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  if (open == nullptr) return;
  *status =
      open->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (id != nullptr) *id = open->id;
  if (graph_handle != nullptr) *graph_handle = reinterpret_cast<CUgraph>(open->result.get());
  // Graphs here have no edges to show.
  if (dependencies != nullptr) *dependencies = nullptr;
  if (edges != nullptr) *edges = nullptr;
  if (dependency_count != nullptr) *dependency_count = 0;
}

void get_capture_info_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                         CUgraph* graph_handle, const CUgraphNode** dependencies, size_t* count) {
  get_capture_info_v3(handle, status, id, graph_handle, dependencies, nullptr, count);
}

void get_capture_info(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id) {
  get_capture_info_v2(handle, status, id, nullptr, nullptr, nullptr);
}

void is_capturing(CUstream handle, CUstreamCaptureStatus* status) {
  get_capture_info(handle, status, nullptr);
}

void exchange_capture_mode(CUstreamCaptureMode* mode) { std::swap(out(mode), thread_capture_mode); }

}  // namespace

void invalidate(capture& spoiled, CUresult result) {
  spoiled.invalidated = true;
  throw failure{result};
}

bool capture_work(stream& queue, work& next) {
  refuse_if_entangled(queue);
  if (!queue.capturing) return false;
  require(!queue.capturing->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  std::vector<work>& nodes = queue.capturing->result->nodes;
  queue.captured_before.insert(nodes.size());
  nodes.push_back(std::move(next));
  return true;
}

void join_capture(stream& queue, const std::shared_ptr<capture>& joined,
                  const std::set<std::size_t>& after) {
  require(!joined->streams.empty());
  require(!joined->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (queue.is_legacy()) invalidate(*joined, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!queue.capturing) {
    queue.capturing = joined;
    joined->streams.push_back(queue.shared_from_this());
  } else if (queue.capturing != joined) {
    queue.capturing->invalidated = true;
    invalidate(*joined, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  queue.captured_before.insert(after.begin(), after.end());
}

void refuse_unsafe_call() {
  if (thread_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  refuse_where(
      [](const capture& open) {
        if (open.thread == std::this_thread::get_id()) {
          return open.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
        }
        return open.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
               thread_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
      },
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuse_if_captured(stream& queue) {
  refuse_if_entangled(queue);
  if (queue.capturing) invalidate(*queue.capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuse_if_capturing_in(const context& owner) {
  refuse_where([&](const capture& open) { return open.streams.front()->owner == &owner; },
               CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void abandon_capture(stream& destroyed) {
  const auto open = destroyed.capturing;
  if (open && open->streams.front().get() == &destroyed) close_capture(*open);
}

void drop_captures(const context& owner) {
  for (const auto& queue : owner.streams) abandon_capture(*queue);
}

FAKE_EXPORT_PTSZ(cuStreamBeginCapture, , 10000, begin_global_capture, 1)
FAKE_EXPORT_PTSZ(cuStreamBeginCapture, _v2, 10010, begin_capture, 2)
FAKE_EXPORT_PTSZ(cuStreamBeginCaptureToGraph, , 12030, begin_capture_to_graph, 6)
FAKE_EXPORT_PTSZ(cuStreamBeginRecaptureToGraph, , 13030, begin_recapture, 5)
FAKE_EXPORT_PTSZ(cuStreamBeginCaptureToCig, , 13010, begin_capture_to_graphics, 2)
FAKE_EXPORT_PTSZ(cuStreamEndCapture, , 10000, end_capture, 2)
FAKE_EXPORT_PTSZ(cuStreamEndCaptureToCig, , 13010, end_capture_to_graphics, 1)
FAKE_EXPORT_PTSZ(cuStreamIsCapturing, , 10000, is_capturing, 2)
FAKE_EXPORT_PTSZ(cuStreamGetCaptureInfo, , 10010, get_capture_info, 3)
FAKE_EXPORT_PTSZ(cuStreamGetCaptureInfo, _v2, 11030, get_capture_info_v2, 6)
FAKE_EXPORT_PTSZ(cuStreamGetCaptureInfo, _v3, 12030, get_capture_info_v3, 7)
FAKE_EXPORT(cuThreadExchangeStreamCaptureMode, , 10010, exchange_capture_mode, 1)

}  // namespace headrace::fake
