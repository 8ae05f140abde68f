#pragma once

// A stream is a queue with a thread of its own, started at its first piece of work. All ordering
// between streams is by markers: a piece of work names the markers that must be reached before it.

#include <deque>
#include <functional>
#include <set>
#include <vector>

#include "fake/context.hpp"
#include "fake/control.hpp"

namespace headrace::fake {

struct capture;

/// The point at which a stream has finished its first `count` pieces of work.
struct marker {
  std::shared_ptr<stream> queue;
  std::uint64_t count = 0;
};
using markers = std::vector<marker>;

struct work {
  std::function<void()> run;  ///< with the lock held; may be empty
  activity seen_as;
  markers after;
};

struct stream : std::enable_shared_from_this<stream> {
  context* owner = nullptr;
  std::uint64_t id = 0;
  unsigned flags = 0;
  int priority = 0;
  bool destroyed = false;

  std::deque<work> queue;
  std::uint64_t submitted = 0;
  std::uint64_t completed = 0;
  bool has_thread = false;
  bool running = false;
  std::condition_variable work_arrived;
  std::condition_variable work_done;

  std::shared_ptr<capture> capturing;
  std::set<std::size_t> captured_before;  ///< the nodes that the next one depends on

  [[nodiscard]] bool blocking() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
  [[nodiscard]] bool is_legacy() const { return owner->legacy_stream.get() == this; }
};

std::shared_ptr<stream> make_stream(context& owner, unsigned flags);

/// Resolves the default streams too. The stream's context must be usable.
std::shared_ptr<stream> stream_at(CUstream handle);

/// What new work in this stream would wait for, the legacy stream's rules included.
markers work_before(stream& queue);
markers all_work_in(context& owner);
bool reached(const markers& points);
void wait_for(const markers& points);

/// Queues work, or adds it to the stream's capture. Returns the point after it.
marker submit(stream& queue, work next);

/// The same, then waits for it and throws any sticky error. In a capture it does not wait.
void submit_and_wait(stream& queue, work next);

/// Like `submit`, for work that takes no time: on an idle stream it is done at once.
marker submit_instant(stream& queue, work next);

/// Runs one piece of a stream's work on the calling thread, and tells the observer.
void perform(const work& piece, const stream& queue, std::uint64_t call_id);

/// Tells the observer of something that the work now running on this thread has caused.
void report(activity event);
void set_observer(void (*observer)(const activity&));

/// Runs the program's code, which may not call the driver.
void run_callback(const std::function<void()>& callback);

void stall_memsets(bool stalled);

void retire(stream& queue);
void drop_streams(context& owner);
void drop_events(const context& owner);
std::size_t stream_count();
std::size_t event_count();

}  // namespace headrace::fake
