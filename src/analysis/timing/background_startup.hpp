#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "analysis/timing/step.hpp"
#include "trace/recording.hpp"

namespace headrace::analysis {

/// Start-up that the program itself has moved to another thread.
struct own_warm_up {
  double seconds = 0;          ///< in starting the driver and making contexts
  double awaited_seconds = 0;  ///< the part that other threads still waited for

  [[nodiscard]] double hidden_seconds() const { return seconds - awaited_seconds; }
};

/// A thread other than the main one that makes the first call, and only starts CUDA, is a warm-up.
/// One that comes later was most likely waited for.
class background_startup {
 public:
  void see(const step& call);

  [[nodiscard]] std::optional<own_warm_up> found_in(const trace::recording& recorded) const;

 private:
  struct thread_use {
    double starting_seconds = 0;
    bool works = false;
  };

  std::optional<std::uint32_t> first_thread_;
  std::unordered_map<std::uint32_t, thread_use> threads_;
  double starting_seconds_ = 0;
};

}  // namespace headrace::analysis
