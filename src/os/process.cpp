#include "os/process.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>

#include "os/spawn.hpp"

namespace headrace::os {
namespace {

// A terminal signals the whole foreground group, so the child has those already. The exception is
// a hang-up, which goes to the session's leader alone.
bool needs_passing_on(const siginfo_t& info, pid_t child) {
  if (info.si_code == SI_KERNEL) {
    return info.si_signo == SIGALRM || (info.si_signo == SIGHUP && getsid(0) == getpid());
  }
  return info.si_pid != child;
}

double seconds_of(const timeval& time) {
  return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
}

}  // namespace

void process_result::set_ending(int wait_status) {
  exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
  signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
}

process_result run_process(const process_options& options) {
  // Job control must stop us as well as the child, so those signals keep their default.
  const held_signals signals({SIGTSTP, SIGTTIN, SIGTTOU});
  const auto began = std::chrono::steady_clock::now();
  const pid_t child = spawn(options, signals);

  process_result result;
  int status = 0;
  rusage usage{};
  while (wait4(child, &status, WNOHANG, &usage) == 0) {
    siginfo_t info{};
    if (sigwaitinfo(&signals.set(), &info) < 0 || info.si_signo == SIGCHLD) continue;
    if (info.si_signo != SIGWINCH && info.si_signo != SIGCONT) {
      result.signal_received = info.si_signo;
    }
    if (needs_passing_on(info, child)) kill(child, info.si_signo);
  }
  result.wall_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  // A signal for the whole group may have ended the child before we took our copy of it.
  const timespec now{};
  for (int late = 0; (late = sigtimedwait(&signals.set(), nullptr, &now)) > 0;) {
    if (late != SIGCHLD && late != SIGWINCH && late != SIGCONT) result.signal_received = late;
  }
  result.set_ending(status);
  result.cpu_seconds = cpu_seconds_in(usage);
  result.peak_host_bytes = static_cast<std::size_t>(usage.ru_maxrss) * 1024;
  return result;
}

double cpu_seconds_in(const rusage& usage) {
  return seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
}

void die_by(int signal) {
  std::fflush(nullptr);
  prctl(PR_SET_DUMPABLE, 0);  // ours would replace the program's core file
  std::signal(signal, SIG_DFL);
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  _exit(128 + signal);
}

}  // namespace headrace::os
