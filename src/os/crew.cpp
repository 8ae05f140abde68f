#include "os/crew.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "os/threads.hpp"

namespace headrace::os {
namespace {

class crew {
 public:
  std::atomic<bool> leased{false};

  void gather(int helpers) {
    wanted_ = helpers;
    start_some();
    const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(3);
    for (spinner wait; running_ < started_ && std::chrono::steady_clock::now() < until;)
      wait.turn();
  }

  void run(int helpers, const cpu_mask& cpus, const std::function<void()>& lead,
           const std::function<void()>& help) {
    help_ = &help;
    cpus_ = &cpus;
    wanted_ = helpers;
    places_ = static_cast<std::uint32_t>(helpers);
    ++job_;
    recruit();
    lead();
    places_ &= ~seat_bits;
    for (spinner wait; places_ != 0;) wait.turn();
  }

 private:
  static constexpr std::uint32_t seat_bits = 0xffff;
  static constexpr std::uint32_t one_working = 0x10000;

  // Waking is cheap enough to do all at once. Starting a thread is not, so each starts two.
  void recruit() {
    if (asleep_ > 0) {
      const int awake = started_ - asleep_;
      if (awake < wanted_) syscall(SYS_futex, &job_, FUTEX_WAKE_PRIVATE, wanted_ - awake);
    }
    start_some();
  }

  void start_some() {
    for (int count = 0; count < 2 && started_ < wanted_; ++count) {
      if (started_++ >= wanted_ || !start_background_thread("headrace-crew", serve, this)) {
        --started_;
        return;
      }
    }
  }

  bool take_seat() {
    std::uint32_t places = places_;
    while ((places & seat_bits) != 0) {
      if (places_.compare_exchange_weak(places, places - 1 + one_working)) return true;
    }
    return false;
  }

  // Copies tend to come in bursts, so stay awake for a moment.
  void wait_for_job_after(std::uint32_t job) {
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    for (spinner wait; job_ == job && std::chrono::steady_clock::now() < until;) wait.turn();
    while (job_ == job) {
      ++asleep_;
      syscall(SYS_futex, &job_, FUTEX_WAIT_PRIVATE, job, nullptr);
      --asleep_;
    }
  }

  static void* serve(void* self) {
    crew& all = *static_cast<crew*>(self);
    cpu_mask own = cpu_mask::of_this_thread();
    all.start_some();
    ++all.running_;
    while (true) {
      const std::uint32_t job = all.job_;
      if (all.take_seat()) {
        if (own != *all.cpus_) {
          own = *all.cpus_;
          own.confine_this_thread();
        }
        (*all.help_)();
        all.places_ -= one_working;
      }
      all.wait_for_job_after(job);
    }
  }

  std::atomic<std::uint32_t> job_{0};     // counts jobs; helpers sleep on it
  std::atomic<std::uint32_t> places_{0};  // free seats, and above them the helpers at work
  std::atomic<int> wanted_{0};
  std::atomic<int> started_{0};
  std::atomic<int> running_{0};  // those that have started their own two
  std::atomic<int> asleep_{0};
  // Written before seats are offered, and read only while seated.
  const std::function<void()>* help_ = nullptr;
  const cpu_mask* cpus_ = nullptr;
};

constinit crew the_crew;

int helpers_for(std::size_t total, std::size_t piece, int threads) {
  return static_cast<int>(std::min<std::size_t>(std::max(threads, 1) - 1, total / piece));
}

}  // namespace

crew_lease::crew_lease() noexcept : held_(!is_forked_child() && !the_crew.leased.exchange(true)) {
  watch_forks();
}

crew_lease::~crew_lease() {
  if (held_) the_crew.leased = false;
}

void crew_lease::run(int helpers, const cpu_mask& cpus, const std::function<void()>& lead,
                     const std::function<void()>& help) const {
  if (held_ && helpers > 0) {
    the_crew.run(helpers, cpus, lead, help);
  } else {
    lead();
  }
}

void gather_crew(std::size_t total, std::size_t piece, int threads) {
  if (const crew_lease lease; lease) the_crew.gather(helpers_for(total, piece, threads));
}

void for_each_piece(std::size_t total, std::size_t piece, int threads,
                    const std::function<void(std::size_t, std::size_t)>& work,
                    const cpu_mask& cpus) {
  std::atomic<std::size_t> next{0};
  const std::function<void()> claim = [&] {
    for (std::size_t at = 0; (at = next.fetch_add(piece)) < total;) {
      work(at, std::min(piece, total - at));
    }
  };
  const int helpers = helpers_for(total, piece, threads);
  if (helpers == 0) return claim();
  crew_lease().run(helpers, cpus, claim, claim);
}

}  // namespace headrace::os
