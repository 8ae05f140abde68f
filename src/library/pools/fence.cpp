#include "library/pools/fence.hpp"

#include <chrono>

#include "driver/scopes.hpp"
#include "library/capture.hpp"
#include "library/context.hpp"

namespace headrace::library {

std::shared_ptr<fence> fence::after(CUstream stream) {
  const driver::context_scope scope(context_of(stream));
  auto made = std::make_shared<fence>();
  record(made->events_.emplace_back(make_event()), stream);
  return made;
}

bool fence::possible(CUcontext context, blocking mode) {
  return (mode == blocking::allowed || driver::cu().cuCtxRecordEvent != nullptr) &&
         !capture_open_in(context);
}

std::shared_ptr<fence> fence::after(std::span<const CUcontext> contexts, blocking mode) {
  const driver::entry_points& api = driver::cu();
  auto made = std::make_shared<fence>();
  for (CUcontext context : contexts) {
    if (id_of(context) == 0) continue;  // gone, and its work with it
    if (!possible(context, mode)) return nullptr;
    const driver::context_scope scope(context);
    const CUresult result =
        api.cuCtxRecordEvent != nullptr
            ? api.cuCtxRecordEvent(context, made->events_.emplace_back(make_event()).get())
            : api.cuCtxSynchronize();
    if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return nullptr;
    driver::check(result, "placing a fence after the GPU's work");
  }
  return made;
}

bool fence::passed() {
  while (!events_.empty() && is_done(events_.back())) events_.pop_back();
  return events_.empty();
}

bool fence::passes_soon() {
  // A third of what the smallest growth of a pool costs.
  constexpr std::chrono::microseconds patience{20};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (std::chrono::steady_clock::now() < deadline) {
    if (passed()) return true;
  }
  return passed();
}

void fence::wait() {
  for (; !events_.empty(); events_.pop_back()) wait_for(events_.back());
}

void fence::hold_back(CUstream stream) const {
  for (const unique_event& event : events_) order_after(stream, event);
}

}  // namespace headrace::library
