#include "record/session.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <memory>

#include "control/record_variables.hpp"
#include "driver/api.hpp"
#include "os/cpus.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"
#include "text/notice.hpp"
#include "trace/destination.hpp"
#include "trace/file.hpp"

namespace headrace::record {
namespace {

std::int64_t monotonic_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::int64_t processor_ns() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec * std::int64_t{1'000'000'000} + used.tv_nsec;
}

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::map<std::string, std::string> cuda_settings() {
  return os::variables_starting_with(trace::fact::setting_prefix);
}

void announce(const std::string& path) {
  const char* list = std::getenv(control::record_variable::trace_list);
  const int descriptor = list != nullptr ? open(list, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (descriptor < 0) return;
  os::write_without_signals(descriptor, {path.c_str(), path.size() + 1});
  close(descriptor);
}

std::string demangled(const char* name) {
  const std::unique_ptr<char, decltype(&std::free)> readable(
      std::strncmp(name, "_Z", 2) == 0 ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
                                       : nullptr,
      std::free);
  return readable ? readable.get() : name;
}

}  // namespace

session& session::get() {
  static auto* const only = new session;
  return *only;
}

session::session()
    : origin_ns_(monotonic_ns()),
      loading_ns_(processor_ns()),
      settings_at_start_(cuda_settings()) {}

std::int64_t session::now_ns() const { return monotonic_ns() - origin_ns_; }

bool session::open() {
  if (state_ == state::off) return false;
  const std::scoped_lock guard(lock_);
  if (state_ != state::unopened) return state_ == state::on;

  trace::event setup{.start_ns = now_ns(), .kind = trace::event_kind::recorder_setup};
  if (!create_file()) {
    state_ = state::off;
    return false;
  }
  const std::string_view no_stacks = setting(control::record_variable::no_stacks);
  takes_stacks_ = no_stacks.empty() || no_stacks == "0";
  describe_process();
  setup.end_ns = now_ns();
  writer_.write(setup);
  state_ = state::on;
  return true;
}

bool session::create_file() {
  const std::string_view output = setting(control::record_variable::output);
  const trace::destination place(
      output.empty() ? "headrace" + std::string(trace::file_extension) : std::string(output),
      trace::job_rank::of_this_process());
  std::error_code reported_below;
  if (place.is_folder()) std::filesystem::create_directories(place.folder(), reported_below);
  int refused = EEXIST;
  for (int attempt = 0; refused == EEXIST && attempt < 10'000; ++attempt) {
    path_ = place.name_for(getpid(), attempt);
    refused = writer_.create(path_);
  }
  if (refused != 0) {
    text::notice("cannot write " + path_ + ": " + std::strerror(refused) +
                 "; the program runs unrecorded");
  }
  announce(refused == 0 ? path_ : "");
  return refused == 0;
}

void session::describe_process() {
  const auto write_number = [&](std::string_view key, std::int64_t value) {
    writer_.write(trace::fact_record(key, std::to_string(value)));
  };
  std::error_code unreadable;
  writer_.write(trace::fact_record(
      trace::fact::program, std::filesystem::read_symlink("/proc/self/exe", unreadable).string()));
  if (program_key_) {
    writer_.write(trace::fact_record(trace::fact::program_key, program_key_->text()));
  }
  write_number(trace::fact::process_id, getpid());
  if (const auto job = trace::job_rank::of_this_process())
    write_number(trace::fact::rank, job->rank);
  write_number(trace::fact::driver_version, driver::cu().version);
  write_number(trace::fact::cores, os::usable_cores());
  write_number(trace::fact::loading_ns, loading_ns_);
  write_number(trace::fact::origin_ns, origin_ns_);
  write_number(trace::fact::stacks, takes_stacks_ ? 1 : 0);
  write_number(trace::fact::forked_before_cuda, forked_ ? 1 : 0);
  const auto settings = cuda_settings();
  write_number(trace::fact::changed_cuda_settings, settings != settings_at_start_ ? 1 : 0);
  for (const auto& [name, value] : settings) writer_.write(trace::fact_record(name, value));
}

void session::check_writer() {
  if (writer_.failure() == 0 || state_.exchange(state::off) == state::off) return;
  text::notice("recording stopped, and the program goes on: cannot write " + path_ + ": " +
               std::strerror(writer_.failure()));
}

void session::write_call(trace::event call, const char* name) {
  if (!is_open()) return;
  const std::scoped_lock guard(lock_);
  std::uint32_t& id = call_names_[name];
  if (id == 0) {
    id = ++names_written_;
    writer_.write(trace::name_record(name));
  }
  call.name = id;
  writer_.write(call);
  check_writer();
}

void session::write_activities(std::span<const trace::event> activities) {
  if (!is_open()) return;
  const std::scoped_lock guard(lock_);
  for (const trace::event& each : activities) writer_.write(each);
  check_writer();
}

std::uint32_t session::kernel_number(const char* mangled_name) {
  if (mangled_name == nullptr || !is_open()) return 0;
  const std::scoped_lock names_guard(kernel_names_lock_);
  const auto known = kernel_names_.find(std::string_view(mangled_name));
  if (known != kernel_names_.end()) return known->second;
  const trace::record name = trace::name_record(demangled(mangled_name));
  const std::scoped_lock guard(lock_);
  writer_.write(name);
  return kernel_names_[mangled_name] = ++names_written_;
}

void session::write(const trace::record& other) {
  if (!is_open()) return;
  const std::scoped_lock guard(lock_);
  writer_.write(other);
  check_writer();
}

void session::write_fact(std::string_view key, std::int64_t value) {
  write(trace::fact_record(key, std::to_string(value)));
}

void session::note_exit() { write(trace::end_record(now_ns())); }

void session::note_fork_in_parent() {
  if (!is_open()) {
    forked_ = true;
    return;
  }
  write_fact(trace::fact::forked_after_cuda);
}

// CUDA does not work in the child of a process that has started it, and the file is not mapped
// here.
void session::note_fork_in_child() {
  if (state_ != state::unopened || !lock_.try_lock()) {
    state_ = state::off;
    return;
  }
  lock_.unlock();
  forked_ = true;
  origin_ns_ = monotonic_ns();
  loading_ns_ = 0;
}

}  // namespace headrace::record
