// headrace-exit PID: keeps the descriptors that it was started with until its parent, PID, has
// ended. See Note [Quick exit].

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

int main(int count, char** words) {
  if (count != 2) return 2;
  const long program = std::strtol(words[1], nullptr, 10);
  sigset_t orphaned{};
  sigemptyset(&orphaned);
  sigaddset(&orphaned, SIGHUP);
  sigprocmask(SIG_BLOCK, &orphaned, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  // The signal comes for a thread, but the parent's id changes only when the last one has gone.
  const timespec interval{0, 50'000'000};
  while (getppid() == program) sigtimedwait(&orphaned, nullptr, &interval);
}
