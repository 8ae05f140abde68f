#pragma once

#include <cstdint>
#include <functional>
#include <headrace/error.hpp>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/event_store.hpp"

namespace headrace::trace {

/// Input that is damaged, of an unknown kind, too new or past a limit.
class format_error : public error {
 public:
  using error::error;
};

/// Gives each distinct string a number. 0 is the empty string.
class name_table {
 public:
  std::uint32_t intern(std::string_view name);
  /// Empty for a number that was never given out.
  [[nodiscard]] const std::string& operator[](std::uint32_t id) const {
    return names_[id < names_.size() ? id : 0];
  }
  [[nodiscard]] std::size_t size() const { return names_.size(); }

 private:
  std::vector<std::string> names_{std::string()};
  std::map<std::string, std::uint32_t, std::less<>> ids_;
};

struct frame {
  std::string function;  ///< demangled
  std::string file;
  std::uint32_t line = 0;
  std::string module;        ///< the path of the executable or library
  std::uint64_t offset = 0;  ///< of the return address, as the module's own headers count

  bool operator==(const frame&) const = default;
};

using call_stack = std::vector<frame>;  ///< innermost first

/// A module's GNU build ID in hexadecimal.
std::string build_id_text(std::span<const unsigned char> bits);

/// What stands in for events in a source that has only totals, such as an nvprof summary.
/// One row per function, kernel, copy direction or line of the managed-memory table.
struct summary_row {
  event_kind kind = event_kind::other_call;
  std::string name;
  std::uint64_t count = 0;
  double total_seconds = 0;
  double min_seconds = 0;
  double max_seconds = 0;
  std::uint64_t bytes = 0;  ///< in all
  memory_kind memory = memory_kind::unknown;
  copy_direction direction = copy_direction::unknown;
};

/// What a source shows. The analysis turns each gap into a line of `not_checked`.
struct capabilities {
  bool calls = false;             ///< the host's calls, as events or as summary rows
  bool gpu_activity = false;      ///< kernels and copies as the GPU ran them, likewise
  bool timeline = false;          ///< events, not only summary rows
  bool allocation_sizes = false;  ///< `bytes` of allocations
  bool addresses = false;         ///< `address` of allocations, frees and copies
  bool copy_sizes = false;
  bool host_memory_kinds = false;  ///< whether a copy's host side is pageable or pinned
  bool stacks = false;
  bool managed_faults = false;  ///< faults would be in the trace had there been any
  /// Start-up has events of its own. Otherwise it hides in the first call that needs a context.
  bool startup_calls = false;
  /// The trace began with the process. Otherwise start-up may have been over by then.
  bool from_process_start = false;
};

/// Something that a trace cannot show.
struct gap {
  std::string what;  ///< a finding's id where there is one, else a few words
  std::string why;

  bool operator==(const gap&) const = default;
};

struct device_description {
  std::string name;
  int compute_capability = 0;  ///< 62 for 6.2; 0 if unknown
  /// Shares the CPU's memory. The analysis also knows Tegra boards by `name`.
  std::optional<bool> integrated;
  std::optional<bool> concurrent_managed_access;
};

/// What only our own recorder sees. It decides which flags of `run` are safe.
struct process_facts {
  std::map<std::string, std::string> cuda_settings;  ///< `CUDA_*` variables at start
  bool changed_cuda_settings = false;                ///< between its start and `cuInit`
  bool forked_before_cuda = false;
  bool forked_after_cuda = false;
  bool own_context = false;    ///< made with `cuCtxCreate`, or the primary one with flags
  bool own_profiler = false;   ///< called CUPTI itself
  bool shared_memory = false;  ///< exported a block to another process
  std::string program_key;     ///< what `run --auto` knows it by; may be empty
  int visible_devices = 0;
  int cores = 0;  ///< that it could use
  std::optional<bool> persistence_mode;
  std::int64_t loading_ns = 0;            ///< processor time used before the trace's start
  std::optional<std::int64_t> origin_ns;  ///< the trace's start, on the machine's monotonic clock
};

/// What one process did, from any source.
struct recording {
  std::string format;  ///< for messages, which begin with it: "Nsight Systems", "nvprof"
  capabilities shows;
  std::vector<gap> gaps;              ///< beyond those that follow from `shows`
  std::vector<std::string> warnings;  ///< about the file: "the trace is cut short"

  std::string program;  ///< its path or name, without arguments
  std::int64_t process_id = 0;
  std::optional<int> rank;
  int driver_version = 0;                   ///< 13000 for CUDA 13.0; 0 if unknown
  std::vector<device_description> devices;  ///< by `event::device`
  std::optional<process_facts> process;

  /// The process's start and end, on the events' clock. Where unknown, the first and last event
  /// stand in.
  std::optional<std::int64_t> start_ns;
  std::optional<std::int64_t> end_ns;
  /// Set where the GPU's activity is missing from some time on, as after a crash.
  std::optional<std::int64_t> gpu_activity_end_ns;

  event_store events;
  std::vector<summary_row> summary;  ///< for what `events` lacks, never for the same work twice
  name_table names;
  std::vector<call_stack> stacks{call_stack()};  ///< 0 is the empty stack
  std::map<std::string, std::string> build_ids;  ///< in hexadecimal, by `frame::module`
};

}  // namespace headrace::trace
