#include "accelerate/launch_hold.hpp"

#include <cassert>
#include <condition_variable>
#include <mutex>

#include "driver/captures.hpp"
#include "driver/scopes.hpp"
#include "os/threads.hpp"

namespace headrace::accelerate {
namespace {

constinit std::mutex holds_mutex;
constinit std::uint64_t holds_begun = 0;  // guarded by `holds_mutex`

std::condition_variable& hold_ended() {
  static auto* const ended = new std::condition_variable;
  return *ended;
}

bool follows_legacy_stream(CUstream stream) {
  unsigned flags = 0;
  if (stream != nullptr && !driver::any_capture_open())
    driver::cu().cuStreamGetFlags(stream, &flags);
  return (flags & CU_STREAM_NON_BLOCKING) == 0;
}

}  // namespace

launch_hold::launch_hold(CUcontext context, CUstream stream)
    : context_(context), stream_(stream), follows_legacy_(follows_legacy_stream(stream)) {
  const std::lock_guard lock(holds_mutex);
  number_ = ++holds_begun;
  older_ = newest_;
  newest_ = this;
  ++count_;
}

launch_hold::~launch_hold() {
  {
    const std::lock_guard lock(holds_mutex);
    launch_hold** link = &newest_;
    while (*link != this) {
      assert(*link != nullptr);
      link = &(*link)->older_;
    }
    *link = older_;
    --count_;
  }
  hold_ended().notify_all();
}

void launch_hold::wait_for_earlier_holds(CUstream stream) {
  if (os::is_forked_child()) return;
  CUcontext context = driver::current_context();
  const bool follows_legacy = follows_legacy_stream(stream);
  const auto is_in_the_way = [&](const launch_hold& hold) {
    // The same thread can be here only from a signal handler.
    if (hold.context_ != context || hold.thread_ == std::this_thread::get_id()) return false;
    return stream == nullptr || hold.stream_ == nullptr ||
           (stream == hold.stream_ && stream != CU_STREAM_PER_THREAD) ||
           (stream == CU_STREAM_LEGACY && hold.follows_legacy_) ||
           (hold.stream_ == CU_STREAM_LEGACY && follows_legacy);
  };
  std::unique_lock lock(holds_mutex);
  hold_ended().wait(lock, [&, latest = holds_begun] {
    for (const launch_hold* hold = newest_; hold != nullptr; hold = hold->older_) {
      if (hold->number_ <= latest && is_in_the_way(*hold)) return false;
    }
    return true;
  });
}

}  // namespace headrace::accelerate
