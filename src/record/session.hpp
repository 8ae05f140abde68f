#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "control/program_key.hpp"
#include "trace/writer.hpp"

namespace headrace::record {

/// This process's recording. The file is made at the first CUDA call, so that shells and launchers
/// leave none. Never destroyed: hooks are still called from the program's static destructors.
class session {
 public:
  static session& get();

  /// Opens the trace on first use. False once there is nothing to record to.
  bool recording() { return state_.load(std::memory_order_acquire) == state::on || open(); }
  [[nodiscard]] bool is_open() const { return state_ == state::on; }

  /// Since the process began.
  [[nodiscard]] std::int64_t now_ns() const;
  [[nodiscard]] bool takes_stacks() const { return takes_stacks_; }

  /// `name` must be a literal: it is known again by its address.
  void write_call(trace::event call, const char* name);
  /// CUPTI's thread comes with a thousand at once. Taking the lock for each would put the program's
  /// threads to sleep on it again and again.
  void write_activities(std::span<const trace::event> activities);
  /// For `event::name`. Writes the name at its first use.
  std::uint32_t kernel_number(const char* mangled_name);
  void write(const trace::record& other);
  void write_fact(std::string_view key, std::int64_t value = 1);

  void note_exit();
  void note_fork_in_parent();
  void note_fork_in_child();

 private:
  enum class state { unopened, on, off };

  session();
  bool open();
  bool create_file();
  void describe_process();
  void check_writer();

  std::atomic<state> state_{state::unopened};
  std::int64_t origin_ns_;
  std::int64_t loading_ns_;
  std::map<std::string, std::string> settings_at_start_;
  std::optional<control::program_key> program_key_ = control::key_of_this_process();
  std::atomic<bool> forked_{false};
  bool takes_stacks_ = true;

  std::mutex kernel_names_lock_;  // taken before `lock_`
  std::map<std::string, std::uint32_t, std::less<>> kernel_names_;

  std::mutex lock_;  // guards the rest
  trace::writer writer_;
  std::string path_;
  std::uint32_t names_written_ = 0;
  std::unordered_map<const char*, std::uint32_t> call_names_;
};

}  // namespace headrace::record
