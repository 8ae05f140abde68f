// A program that ends while it is copying. It is not timed: the harness counts crashes and hangs.

#include <execinfo.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "gpu.hpp"
#include "scenarios.hpp"
#include "timing.hpp"

namespace company {
namespace {

constexpr unsigned seconds_to_exit = 5;

void describe_and_die(int signal, siginfo_t* details, void* /*context*/) {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  std::array<char, 128> line{};
  const int length = std::snprintf(line.data(), line.size(), "signal %d at %p in thread %s%s\n",
                                   signal, details->si_code > 0 ? details->si_addr : nullptr,
                                   name.data(), gettid() == getpid() ? " (main)" : "");
  if (write(STDERR_FILENO, line.data(), length) == length) {
    std::array<void*, 32> frames{};
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  }
  std::raise(signal);
}

// SIGALRM stands for a hang.
void describe_fatal_signals() {
  void* frame = nullptr;
  backtrace(&frame, 1);  // loads the unwinder, which a handler could not safely do
  struct sigaction handling{};
  handling.sa_sigaction = describe_and_die;
  handling.sa_flags = SA_SIGINFO | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGALRM}) {
    sigaction(signal, &handling, nullptr);
  }
}

// Calls fail once the runtime has shut down. The thread then waits for the process to end.
void survive(cudaError_t result) {
  if (result == cudaSuccess) return;
  while (true) pause();
}

void round_trip(std::vector<word>& host, void* device) {
  const std::size_t bytes = host.size() * sizeof(word);
  survive(cudaMemcpy(device, host.data(), bytes, cudaMemcpyHostToDevice));
  survive(cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost));
}

[[noreturn]] void churn_for_ever() {
  std::vector<word> host = pageable_block(16 * mib);
  while (true) {
    void* device = nullptr;
    void* pinned = nullptr;
    survive(cudaMalloc(&device, 16 * mib));
    survive(cudaMallocHost(&pinned, 8 * mib));
    round_trip(host, device);
    // Tidying up goes on after a failure, as it does in destructors.
    cudaFree(device);
    cudaFreeHost(pinned);
  }
}

[[noreturn]] void copy_for_ever() {
  std::vector<word> host = pageable_block(64 * mib);
  void* device = nullptr;
  survive(cudaMalloc(&device, 64 * mib));
  while (true) round_trip(host, device);
}

void let_it_work() {
  std::this_thread::sleep_for(100ms);
  alarm(seconds_to_exit);
}

}  // namespace

void exit_copying(ending how) {
  describe_fatal_signals();
  load_inputs();
  switch (how) {
    case ending::beside_churning_threads:
      for (int i = 0; i < 4; ++i) std::thread(churn_for_ever).detach();
      return let_it_work();
    case ending::beside_copying_thread:
      std::thread(copy_for_ever).detach();
      return let_it_work();
    case ending::in_signal_handler:
      std::signal(SIGINT, [](int) { std::exit(0); });  // unsafe, and common
      std::thread([] {
        let_it_work();
        kill(getpid(), SIGINT);
      }).detach();
      churn_for_ever();
  }
}

}  // namespace company
