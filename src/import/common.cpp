#include "import/common.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/limits.hpp"
#include "text/format.hpp"
#include "trace/call_names.hpp"

namespace headrace::import {

using trace::copy_direction;
using trace::memory_kind;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view trimmed(std::string_view text) {
  const auto blank = [](char next) { return next == ' ' || (next >= '\t' && next <= '\r'); };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view shortened(std::string_view name) {
  std::size_t kept = 400;
  if (name.size() <= kept) return name;
  while (kept > 0 && (name[kept] & 0xc0) == 0x80) --kept;  // not within a UTF-8 character
  return name.substr(0, kept);
}

trace::event call_event(trace::recording& run, std::string_view name) {
  trace::event call = trace::call_named(name);
  call.name = run.names.intern(shortened(trace::plain_call_name(name)));
  return call;
}

copy_direction direction_named(std::string_view label) {
  if (contains(label, "HtoD") || contains(label, "HtoA")) return copy_direction::upload;
  if (contains(label, "DtoH") || contains(label, "AtoH")) return copy_direction::download;
  if (contains(label, "HtoH")) return copy_direction::on_host;
  for (const char* within : {"DtoD", "PtoP", "AtoA", "AtoD", "DtoA"}) {
    if (contains(label, within)) return copy_direction::on_device;
  }
  return copy_direction::unknown;
}

memory_kind memory_named(std::string_view label) {
  const std::string lower = lower_case(label);
  if (contains(lower, "pageable")) return memory_kind::pageable;
  if (contains(lower, "pinned")) return memory_kind::pinned;
  if (contains(lower, "managed")) return memory_kind::managed;
  if (contains(lower, "device") || contains(lower, "array")) return memory_kind::device;
  return memory_kind::unknown;
}

memory_kind host_side(copy_direction direction, memory_kind source, memory_kind destination) {
  return direction == copy_direction::download ? destination : source;
}

void add_event(trace::recording& run, const trace::event& added) {
  if (run.events.size() >= limits::events) {
    throw trace::format_error(fmt::format("a process has more than the limit of {} events",
                                          text::format_count(limits::events)));
  }
  run.events.add(added);
  run.shows.timeline = true;
  (trace::is_call(added.kind) ? run.shows.calls : run.shows.gpu_activity) = true;
  if (added.kind == trace::event_kind::gpu_fault) run.shows.managed_faults = true;
}

std::int64_t to_integer(long double count) {
  constexpr auto limit = static_cast<long double>(trace::time_limit_ns) / 2;
  return std::isnan(count) ? 0 : std::llround(std::clamp(count, -limit, limit));
}

trace::device_description* device_at(trace::recording& run, std::int64_t number) {
  constexpr std::int64_t most_devices = 256;
  if (number < 0 || number >= most_devices) return nullptr;
  const auto index = static_cast<std::size_t>(number);
  run.devices.resize(std::max(run.devices.size(), index + 1));
  return &run.devices[index];
}

void check_process_count(std::size_t count) {
  if (count <= limits::processes) return;
  throw trace::format_error(fmt::format("it holds more than the limit of {} runs or processes",
                                        text::format_count(limits::processes)));
}

}  // namespace headrace::import
