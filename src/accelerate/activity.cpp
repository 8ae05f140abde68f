#include "accelerate/activity.hpp"

#include <atomic>
#include <cassert>
#include <chrono>
#include <thread>

#include "accelerate/exit_start.hpp"
#include "driver/captures.hpp"
#include "os/threads.hpp"

namespace headrace::accelerate {
namespace {

// The low bits count submissions under way, and the rest those that have ended.
constexpr std::uint64_t one_ended = 1 << 20;
constinit std::atomic<std::uint64_t> submissions{0};
constinit std::atomic<bool> gate_closed{false};

void open_gate() {
  gate_closed = false;
  gate_closed.notify_all();
}

constinit std::atomic<int> interventions{0};
constinit thread_local int own_interventions = 0;  // a signal handler may exit in the middle of one

}  // namespace

intervention::intervention() {
  ++own_interventions;
  ++interventions;
  allowed_ = !exit_has_started && !must_pass_through();
  if (!allowed_) {
    --interventions;
    --own_interventions;
  }
}

intervention::~intervention() {
  if (!allowed_) return;
  assert(interventions > 0);
  --interventions;
  --own_interventions;
}

bool exits_from_intervention() { return own_interventions > 0; }

// The limit is for a call that waits for a kernel which never ends.
void finish_interventions() {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (interventions > own_interventions && std::chrono::steady_clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

bool must_pass_through() { return driver::any_capture_open() || os::is_forked_child(); }

void submission::begin() {
  ++submissions;
  if (gate_closed && !os::is_forked_child()) gate_closed.wait(true);
}

void submission::end(kind made) {
  assert(submissions % one_ended > 0);
  submissions += (made == with_work ? one_ended : 0) - 1;
}

void note_short_work() {
  if (watching_submissions.load(std::memory_order_relaxed)) submissions += one_ended;
}

std::uint64_t submission_mark() { return submissions / one_ended; }

quiet_moment::quiet_moment() {
  gate_closed = true;
  held_ = submissions % one_ended == 0;
  if (!held_) open_gate();
}

quiet_moment::~quiet_moment() {
  if (held_) open_gate();
}

}  // namespace headrace::accelerate
