#pragma once

// Note [Staying out of the program's way]
//
// Two things that we do on our own account could disturb the program. Waiting for a context
// invalidates any open stream capture. And a driver free waits for running kernels with a lock held
// that launches need, so trimming the cache at the wrong moment could stall the program, or hang it
// if a kernel is waiting for a later one. Each of our two actions therefore starts only in a gap:
// between captures (see Note [Open captures]), and between the launches that are made known here.
//
// Note [Lock order]
//
// A thread that holds several of these took them in this order:
//   1. the trimmer's mutex, then a `quiet_moment`; or a `launch_hold`, which stop launches and
//   nothing of ours;
//   2. a `capture_free_scope`, or parts of a staging ring;
//   3. the cache's release mutex;
//   4. one leaf: the ledger, the fast pins, the contexts, the holds, the rings, a ring, the
//      workers, a referee or a line of fences. No CUDA call that can wait is made under a leaf. The
//      fast pins' and the list of lines may take the contexts'.

#include <atomic>
#include <cstdint>

namespace headrace::accelerate {

/// In a forked child or while a capture is open, every call goes to the driver as it is.
bool must_pass_through();

/// Surrounds a call that we make in the program's place, in several steps. False if the call must
/// pass through, which all do once the process is exiting.
class intervention {
 public:
  intervention();
  ~intervention();
  intervention(const intervention&) = delete;
  intervention& operator=(const intervention&) = delete;

  explicit operator bool() const { return allowed_; }

 private:
  bool allowed_;
};

/// Waits for other threads' interventions and for a trim, before the driver shuts down under them.
void finish_interventions();

/// Whether a signal handler has called `exit` in the middle of one of this thread's interventions.
/// Our locks and the driver's may then be held for ever, so the thread must do no more than it
/// would without us.
bool exits_from_intervention();

/// Set well before the first `quiet_moment`. Until then, launches are spared the counting.
inline constinit std::atomic<bool> watching_submissions{false};

/// Surrounds a call of the program's that must not overlap a `quiet_moment`: one that starts work
/// of unbounded length, or that places a small block.
class submission {
 public:
  enum kind { with_work, without_work };

  explicit submission(kind made = with_work)
      : watched_(watching_submissions.load(std::memory_order_relaxed)), kind_(made) {
    if (watched_) begin();
  }
  ~submission() {
    if (watched_) end(kind_);
  }
  submission(const submission&) = delete;
  submission& operator=(const submission&) = delete;

 private:
  static void begin();
  static void end(kind made);

  bool watched_;
  kind kind_;
};

/// For work of bounded length: a copy or a memset.
void note_short_work();

/// Changes whenever a submission of work ends.
std::uint64_t submission_mark();

/// Keeps submissions waiting until the end of the scope. False, and holds nothing, if one is under
/// way. For one thread only, and for short work.
class quiet_moment {
 public:
  quiet_moment();
  ~quiet_moment();
  quiet_moment(const quiet_moment&) = delete;
  quiet_moment& operator=(const quiet_moment&) = delete;

  explicit operator bool() const { return held_; }

 private:
  bool held_;
};

}  // namespace headrace::accelerate
