#pragma once

#include <sched.h>

#include <string_view>

namespace headrace::os {

/// A set of processors.
class cpu_mask {
 public:
  /// Those that the calling thread may run on.
  static cpu_mask of_this_thread();

  /// The one that the calling thread is running on.
  static cpu_mask of_current_cpu();

  /// From the kernel's list format: "0-3,8".
  static cpu_mask parse(std::string_view list);

  [[nodiscard]] int count() const { return CPU_COUNT(&set_); }
  cpu_mask operator&(const cpu_mask& other) const;
  bool operator==(const cpu_mask& other) const { return CPU_EQUAL(&set_, &other.set_); }

  void confine(pid_t thread) const;
  void confine_this_thread() const { confine(0); }

 private:
  cpu_set_t set_{};
};

/// How many ranks of an MPI, Slurm or torchrun job share this node; 1 outside such a job.
int ranks_on_this_node();

/// How many cores the calling thread and its helpers may keep busy: the least of its affinity and
/// of this rank's share of the machine and the cgroup.
int usable_cores();

/// How many threads on the whole machine are running or waiting for a core; 0 if that is not known.
int runnable_threads();

}  // namespace headrace::os
