#include "copy/engine/staged_copy.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "copy/engine/rows.hpp"
#include "driver/api.hpp"
#include "os/threads.hpp"

namespace headrace::copying {
namespace {

// With more, the threads' own caches would hold most of the ring; see `ring::advance`.
constexpr int ample_threads = 12;

constexpr std::size_t largest_transfer = 4 * mib;

void cached_copy(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }

// Pieces are numbered from 0, and piece n uses slot n modulo the ring's slots. An upload's piece is
// copied, then issued, then landed; a download's is issued, landed, then copied.
class staging_job {
 public:
  staging_job(const transfer& work, CUstream stream, ring& through, const staging_plan& plan)
      : work_(work),
        stream_(stream),
        ring_(through),
        plan_(plan),
        up_(work.way == direction::upload),
        pieces_(divide_up(work.bytes(), plan.piece_bytes)),
        slots_(std::min(through.size(), plan.lap_bytes) / plan.piece_bytes),
        first_slot_(divide_up(through.advance(work.bytes()), plan.piece_bytes)),
        batch_pieces_(std::max<std::size_t>(largest_transfer / plan.piece_bytes, 1)),
        copied_in_slot_(std::min(slots_, pieces_)),
        claimable_(up_ ? std::min(slots_, pieces_) : 0) {}

  // Gets the device going before the helpers are woken.
  void begin() {
    if (!up_) issue();
  }

  void lead() {
    os::spinner wait;
    while (result_ == CUDA_SUCCESS && (copied_ < pieces_ || landed_ < pieces_)) {
      note_landed();
      note_copied();
      if (issue()) continue;
      if (!copy_piece()) wait.turn();
    }
    next_ = pieces_;
  }

  void help() {
    for (os::spinner wait; next_.load(std::memory_order_relaxed) < pieces_;) {
      if (!copy_piece()) wait.turn();
    }
  }

  [[nodiscard]] CUresult result() const { return result_; }

 private:
  [[nodiscard]] std::byte* slot_of(std::size_t piece) const {
    return ring_.data() + (first_slot_ + piece) % slots_ * plan_.piece_bytes;
  }

  [[nodiscard]] std::size_t bytes_in(std::size_t first, std::size_t count) const {
    return std::min(count * plan_.piece_bytes, work_.bytes() - first * plan_.piece_bytes);
  }

  // A piece is claimed only once it can be copied, so a waiting thread holds nothing up.
  bool copy_piece() {
    std::size_t piece = next_.load(std::memory_order_relaxed);
    do {
      if (piece >= claimable_.load(std::memory_order_acquire)) return false;
    } while (!next_.compare_exchange_weak(piece, piece + 1, std::memory_order_relaxed));

    const std::size_t offset = piece * plan_.piece_bytes;
    const std::size_t bytes = bytes_in(piece, 1);
    copy_host_range(work_, offset, bytes, slot_of(piece), plan_.copy);
    os::finish_stream_copies();
    copied_in_slot_[piece % slots_].store(piece + 1, std::memory_order_release);
    return true;
  }

  void note_copied() {
    while (copied_ < pieces_ &&
           copied_in_slot_[copied_ % slots_].load(std::memory_order_acquire) == copied_ + 1) {
      ++copied_;
    }
  }

  void note_landed() {
    for (; batches_landed_ < batches_issued_; ++batches_landed_) {
      const CUresult state = driver::cu().cuEventQuery(ring_.event(batches_landed_));
      if (state != CUDA_SUCCESS) {
        if (state != CUDA_ERROR_NOT_READY) result_ = state;
        return;
      }
      landed_ = batch_end_[batches_landed_ % ring::event_count];
      claimable_.store(up_ ? std::min(landed_ + slots_, pieces_) : landed_,
                       std::memory_order_release);
    }
  }

  // Large transfers use the link best, but small ones are better than leaving it idle.
  [[nodiscard]] std::size_t next_batch() const {
    const std::size_t in_flight = batches_issued_ - batches_landed_;
    if (in_flight == ring::event_count) return 0;
    const std::size_t ready = (up_ ? copied_ : std::min(copied_ + slots_, pieces_)) - issued_;
    std::size_t full =
        std::min({batch_pieces_, slots_ - (first_slot_ + issued_) % slots_, pieces_ - issued_});
    // A download starts small so that the threads can begin, and ends small so that little is left
    // for them once the device is done.
    if (!up_) full = std::min({full, issued_ / 2 + 2, (pieces_ - issued_) / 3 + 2});
    return ready >= full ? full : in_flight < 2 ? ready : 0;
  }

  bool issue() {
    const std::size_t count = result_ == CUDA_SUCCESS ? next_batch() : 0;
    if (count == 0) return false;
    result_ = enqueue_device_range(work_, issued_ * plan_.piece_bytes, bytes_in(issued_, count),
                                   slot_of(issued_), stream_);
    if (result_ == CUDA_SUCCESS) {
      result_ = driver::cu().cuEventRecord(ring_.event(batches_issued_), stream_);
    }
    issued_ += count;
    batch_end_[batches_issued_++ % ring::event_count] = issued_;
    return true;
  }

  const transfer& work_;
  CUstream stream_;
  const ring& ring_;
  const staging_plan& plan_;
  const bool up_;
  const std::size_t pieces_;
  const std::size_t slots_;
  const std::size_t first_slot_;
  const std::size_t batch_pieces_;

  // Shared with the helpers.
  std::vector<std::atomic<std::size_t>> copied_in_slot_;  // the last piece copied there, plus 1
  alignas(64) std::atomic<std::size_t> claimable_;        // pieces before this may be copied
  std::atomic<std::size_t> next_{0};                      // the first that no thread has claimed

  // The lead's own. Every piece before `copied_`, `issued_` or `landed_` is past that step.
  alignas(64) std::size_t copied_ = 0;
  std::size_t issued_ = 0;
  std::size_t landed_ = 0;
  std::size_t batches_issued_ = 0;
  std::size_t batches_landed_ = 0;
  std::array<std::size_t, ring::event_count> batch_end_{};
  CUresult result_ = CUDA_SUCCESS;
};

}  // namespace

staging_plan plan_staging(const transfer& work, int threads) {
  staging_plan plan{.threads = std::min(threads, ample_threads),
                    .piece_bytes = work.bytes() <= 16 * mib ? 64 * kib : 128 * kib,
                    .copy = os::stream_copy};
  const bool large = work.bytes() >= 64 * mib;
  if (work.way == direction::upload) {
    // Read back from memory, a long upload stays under 80% of the link's speed. The way through
    // the cache reaches 95%, but each thread is half as fast.
    if (large && threads >= ample_threads && os::shared_cache_copy() != nullptr) {
      plan.copy = os::shared_cache_copy();
      plan.threads = threads;
      plan.lap_bytes = 16 * mib;  // the first lap has to fetch the ring into the cache
    }
  } else if (work.fills_untouched_memory()) {
    // A page fault leaves the page in the cache. Threads that fault side by side share a lock.
    plan.copy = cached_copy;
    if (large) plan.piece_bytes = mib;
  }
  return plan;
}

CUresult staged_copy(const transfer& work, CUstream stream, ring& through, const staging_plan& plan,
                     const os::crew_lease& crew) {
  staging_job job(work, stream, through, plan);
  job.begin();
  crew.run(
      plan.threads - 1, os::cpus_near(through.node(), plan.threads), [&job] { job.lead(); },
      [&job] { job.help(); });
  // After a failure, transfers that are still in flight must not meet the ring's next user.
  if (job.result() != CUDA_SUCCESS) driver::cu().cuStreamSynchronize(stream);
  return job.result();
}

}  // namespace headrace::copying
