#include "library/capture.hpp"

#include <algorithm>
#include <mutex>
#include <thread>

#include "driver/scopes.hpp"
#include "library/context.hpp"
#include "library/handles.hpp"

namespace headrace::library {
namespace {

struct open_capture {
  std::shared_ptr<captured_graph> graph;
  CUcontext context = nullptr;
  std::uint64_t context_id = 0;
  unique_stream witness;
  std::vector<std::thread::id> threads;
};

class capture_registry {
 public:
  static capture_registry& instance() {
    static auto* const registry = new capture_registry;  // outlives every static pool
    return *registry;
  }

  std::shared_ptr<captured_graph> enter(CUstream stream, std::uint64_t id, CUgraph graph) {
    const std::lock_guard lock(mutex_);
    auto known = std::ranges::find_if(
        open_, [&](const open_capture& capture) { return capture.graph->capture_id == id; });
    if (known == open_.end()) {
      forget_closed();
      known = open_.insert(open_.end(), watch(stream, id, graph));
      capture_may_be_open.store(true, std::memory_order_relaxed);
    }
    if (!on_this_thread(*known)) known->threads.push_back(std::this_thread::get_id());
    return known->graph;
  }

  template <class Predicate>
  graph_list open_graphs(Predicate wanted) {
    const std::lock_guard lock(mutex_);
    forget_closed();
    graph_list graphs;
    for (const open_capture& capture : open_) {
      if (wanted(capture)) graphs.push_back(capture.graph);
    }
    return graphs;
  }

  static bool on_this_thread(const open_capture& capture) {
    return std::ranges::count(capture.threads, std::this_thread::get_id()) != 0;
  }

 private:
  static open_capture watch(CUstream stream, std::uint64_t id, CUgraph graph) {
    CUcontext context = context_of(stream);
    const driver::context_scope scope(context);
    open_capture capture{std::make_shared<captured_graph>(), context, id_of(context),
                         make_stream()};
    capture.graph->capture_id = id;
    tie_to_graph(capture.graph, graph);

    const unique_event link = make_event();
    record(link, stream);
    order_after(capture.witness.get(), link);
    record(link, capture.witness.get());
    order_after(stream, link);
    return capture;
  }

  static void tie_to_graph(const std::shared_ptr<captured_graph>& ours, CUgraph graph) {
    using reference = std::shared_ptr<captured_graph>;
    const CUhostFn on_destruction = [](void* data) {
      const std::unique_ptr<reference> owned(static_cast<reference*>(data));
      (*owned)->replayable.store(false, std::memory_order_release);
    };
    auto owned = std::make_unique<reference>(ours);
    CUuserObject object = nullptr;
    driver::check(driver::cu().cuUserObjectCreate(&object, owned.get(), on_destruction, 1,
                                                  CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
                  "following a graph's lifetime");
    std::ignore = owned.release();
    const CUresult result =
        driver::cu().cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (result != CUDA_SUCCESS) driver::cu().cuUserObjectRelease(object, 1);
    driver::check(result, "following a graph's lifetime");
  }

  void forget_closed() {
    for (open_capture& capture : open_) {
      if (id_of(capture.context) != capture.context_id) {
        std::ignore = capture.witness.release();  // destroyed with its context
      } else if (!is_capturing(capture.witness.get())) {
        capture.witness.reset();
      }
    }
    std::erase_if(open_, [](const open_capture& capture) { return capture.witness == nullptr; });
    capture_may_be_open.store(!open_.empty(), std::memory_order_relaxed);
  }

  std::mutex mutex_;
  std::vector<open_capture> open_;  // guarded by mutex_
};

}  // namespace

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream != CU_STREAM_LEGACY) {
    driver::check(driver::cu().cuStreamIsCapturing(stream, &status), "querying the stream");
  }
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::shared_ptr<const captured_graph> graph_of(CUstream stream) {
  if (stream == CU_STREAM_LEGACY) return nullptr;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  driver::check(driver::cu().cuStreamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr),
                "querying the stream");
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return nullptr;
  return capture_registry::instance().enter(stream, id, graph);
}

bool capture_open_in(CUcontext context) {
  const auto in_context = [&](const open_capture& capture) { return capture.context == context; };
  if (!capture_registry::instance().open_graphs(in_context).empty()) return true;
  const driver::context_scope scope(context);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver::cu().cuStreamIsCapturing(CU_STREAM_LEGACY, &status) ==
         CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

graph_list graphs_open_on_this_thread() {
  if (!capture_may_be_open.load(std::memory_order_relaxed)) return {};
  return capture_registry::instance().open_graphs(capture_registry::on_this_thread);
}

}  // namespace headrace::library
