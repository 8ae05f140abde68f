#include "trace/file.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <string>
#include <vector>

#include "trace/record_stream.hpp"

namespace headrace::trace {
namespace {

// Stacks share their symbols in the file but not in memory, so a small file could fill it.
constexpr std::size_t max_table_bytes = std::size_t{512} << 20U;

std::optional<bool> from_tristate(std::uint64_t number) {
  return number == 0 ? std::nullopt : std::optional(number == 2);
}

class trace_builder {
 public:
  trace_builder() {
    recorded_.format = "Headrace";
    recorded_.shows = {.calls = true,
                       .timeline = true,
                       .allocation_sizes = true,
                       .addresses = true,
                       .copy_sizes = true,
                       .host_memory_kinds = true,
                       .startup_calls = true,
                       .from_process_start = true};
    recorded_.process.emplace();
    recorded_.start_ns = 0;
  }

  void add(record_type type, std::string_view payload) {
    field_reader fields(payload);
    if (type == record_type::event) return add_event(read_event(fields));
    charge(payload.size() * 8 + 128);
    switch (type) {
      case record_type::name:
        return names_.push_back(recorded_.names.intern(fields.text()));
      case record_type::module:
        modules_.emplace_back(fields.text());
        recorded_.build_ids[modules_.back()] = fields.text();
        return;
      case record_type::stack:
        stacks_.emplace_back();
        while (!fields.done()) stacks_.back().push_back(read_address(fields));
        return;
      case record_type::symbol:
        return add_symbol(fields);
      case record_type::fact: {
        const std::string_view key = fields.text();
        facts_[std::string(key)] = fields.text();
        return;
      }
      case record_type::device:
        return recorded_.devices.push_back(
            {std::string(fields.text()), static_cast<int>(fields.number()),
             from_tristate(fields.number()), from_tristate(fields.number())});
      case record_type::gap:
        return recorded_.gaps.push_back({std::string(fields.text()), std::string(fields.text())});
      case record_type::end:
        recorded_.end_ns = std::min<std::uint64_t>(fields.number(), time_limit_ns);
        return;
      default:  // a later release's addition
        return;
    }
  }

  recording finish(bool cut_short) && {
    for (const auto& addresses : stacks_) recorded_.stacks.push_back(expand(addresses));
    apply_facts();
    if (const auto stopped = facts_.find(fact::stopped); stopped != facts_.end()) {
      recorded_.warnings.push_back("the trace is cut short, because recording stopped early: " +
                                   stopped->second);
    } else if (cut_short || !recorded_.end_ns) {
      recorded_.warnings.emplace_back(
          "the trace is cut short: the program was killed or is still running, or the file is "
          "truncated");
    }
    return std::move(recorded_);
  }

 private:
  static code_address read_address(field_reader& fields) {
    return {static_cast<std::uint32_t>(fields.number()), fields.number()};
  }

  void charge(std::size_t bytes) {
    table_bytes_ += bytes;
    if (table_bytes_ > max_table_bytes) {
      throw format_error("the trace's names and stacks take more than 512 MiB");
    }
  }

  void add_event(event read) {
    read.name = read.name < names_.size() ? names_[read.name] : 0;
    if (read.stack > stacks_.size()) read.stack = 0;
    if (!is_call(read.kind)) last_activity_ns_ = std::max(last_activity_ns_, read.end_ns);
    recorded_.events.add(read);
  }

  void add_symbol(field_reader& fields) {
    call_stack& frames = symbols_[read_address(fields)];
    frames.clear();
    while (!fields.done()) {
      charge(sizeof(frame));
      frames.push_back({std::string(fields.text()), std::string(fields.text()),
                        static_cast<std::uint32_t>(fields.number())});
    }
  }

  call_stack expand(const std::vector<code_address>& addresses) {
    static const call_stack unresolved(1);
    call_stack frames;
    for (const code_address& address : addresses) {
      const auto symbol = symbols_.find(address);
      for (frame each : symbol != symbols_.end() ? symbol->second : unresolved) {
        if (address.module < modules_.size()) each.module = modules_[address.module];
        each.offset = address.offset;
        charge(sizeof each + each.function.size() + each.file.size() + each.module.size());
        frames.push_back(std::move(each));
      }
    }
    return frames;
  }

  template <class Number = int>
  [[nodiscard]] std::optional<Number> number(std::string_view key) const {
    const auto found = facts_.find(key);
    if (found == facts_.end()) return std::nullopt;
    Number value = 0;
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), value);
    return value;
  }
  [[nodiscard]] bool holds(std::string_view key) const { return number(key) == 1; }

  void apply_facts() {
    recorded_.program = facts_[std::string(fact::program)];
    recorded_.process_id = number(fact::process_id).value_or(0);
    recorded_.rank = number(fact::rank);
    recorded_.driver_version = number(fact::driver_version).value_or(0);
    recorded_.shows.stacks = holds(fact::stacks);
    recorded_.shows.gpu_activity = holds(fact::gpu_activity);
    recorded_.shows.managed_faults = holds(fact::managed_faults);
    if (recorded_.shows.gpu_activity && !holds(fact::gpu_activity_complete)) {
      recorded_.gpu_activity_end_ns = last_activity_ns_;
    }

    process_facts& process = *recorded_.process;
    process.changed_cuda_settings = holds(fact::changed_cuda_settings);
    process.forked_before_cuda = holds(fact::forked_before_cuda);
    process.forked_after_cuda = holds(fact::forked_after_cuda);
    process.own_context = holds(fact::own_context);
    process.own_profiler = holds(fact::own_profiler);
    process.shared_memory = holds(fact::shared_memory);
    process.visible_devices = number(fact::visible_devices).value_or(0);
    process.loading_ns = number<std::int64_t>(fact::loading_ns).value_or(0);
    process.origin_ns = number<std::int64_t>(fact::origin_ns);
    process.cores = number(fact::cores).value_or(0);
    if (number(fact::persistence_mode)) process.persistence_mode = holds(fact::persistence_mode);
    for (const auto& [key, value] : facts_) {
      if (key == fact::program_key) process.program_key = value;
      if (key.starts_with(fact::setting_prefix)) process.cuda_settings[key] = value;
    }
  }

  recording recorded_;
  std::vector<std::uint32_t> names_{0};
  std::vector<std::string> modules_{std::string()};
  std::vector<std::vector<code_address>> stacks_;
  std::map<code_address, call_stack> symbols_;
  std::map<std::string, std::string, std::less<>> facts_;
  std::int64_t last_activity_ns_ = 0;
  std::size_t table_bytes_ = 0;
};

}  // namespace

recording read_trace(const byte_source& source) {
  record_stream records(source);
  trace_builder builder;
  while (const auto next = records.next()) builder.add(next->type, next->payload);
  return std::move(builder).finish(records.cut_short());
}

}  // namespace headrace::trace
