#include <fmt/format.h>

#include <cmath>
#include <headrace/error.hpp>
#include <nlohmann/json.hpp>

#include "machine/profile_store.hpp"

namespace headrace::machine {
namespace {

using json = nlohmann::ordered_json;

// The one list of fields, for reading and for writing.
template <class Profile, class Visit>
void for_each_field(Profile& costs, Visit visit) {
  visit("gpu_name", costs.gpu_name);
  visit("driver_version", costs.driver_version);
  visit("cores", costs.cores);
  visit("init_seconds", costs.init_seconds);
  visit("context_seconds", costs.context_seconds);
  visit("one_connection_context_seconds", costs.one_connection_context_seconds);
  visit("exit_seconds", costs.exit_seconds);
  visit("one_connection_exit_seconds", costs.one_connection_exit_seconds);
  visit("quick_exit_seconds", costs.quick_exit_seconds);
  visit("device_alloc", costs.device_alloc);
  visit("device_scrub", costs.device_zeroing);
  visit("driver_pin", costs.driver_pin);
  visit("driver_unpin", costs.driver_unpin);
  visit("fast_pin", costs.fast_pin);
  visit("fast_unpin", costs.fast_unpin);
  visit("host_scrub", costs.host_zeroing);
  visit("engine_setup_seconds", costs.engine_setup_seconds);
  visit("upload", costs.upload);
  visit("download", costs.download);
  visit("pageable_untouched_download", costs.pageable_untouched_download);
  visit("staged_untouched_download", costs.staged_untouched_download);
}

// Fields that came after the first profiles of this schema were stored.
bool may_be_absent(std::string_view name) { return name.ends_with("exit_seconds"); }

template <class Plain>
json encoded(const Plain& value) {
  return value;
}

json encoded(const curve& times) {
  json points = json::array();
  for (const auto& [bytes, seconds] : times.points) {
    points.push_back({{"bytes", bytes}, {"seconds", seconds}});
  }
  return points;
}

json encoded(const copy_costs& copies) {
  json staged = json::array();
  for (const auto& [threads, time] : copies.staged) {
    staged.push_back({{"threads", threads}, {"time", encoded(time)}});
  }
  return {{"pinned", encoded(copies.pinned)},
          {"pageable", encoded(copies.pageable)},
          {"staged", staged}};
}

void expect(bool holds, const char* rule) {
  if (!holds) throw error(rule);
}

void decode(const json& from, std::string& text) { from.get_to(text); }

void decode(const json& from, int& count) {
  expect(from.is_number_unsigned() && from.get<std::uint64_t>() < 1'000'000, "not a count");
  from.get_to(count);
}

void decode(const json& from, double& seconds) {
  from.get_to(seconds);
  expect(std::isfinite(seconds) && seconds >= 0, "a time is negative");
}

void decode(const json& from, curve& times) {
  expect(from.is_array(), "not a list");
  for (const json& each : from) {
    expect(each.at("bytes").is_number_unsigned(), "a size is not a count");
    curve::point next{each.at("bytes").get<std::uint64_t>()};
    decode(each.at("seconds"), next.seconds);
    expect(next.seconds > 0, "a time is zero");
    expect(times.points.empty() || times.points.back().bytes < next.bytes, "sizes do not rise");
    times.points.push_back(next);
  }
}

void decode(const json& from, copy_costs& copies) {
  decode(from.at("pinned"), copies.pinned);
  decode(from.at("pageable"), copies.pageable);
  expect(!copies.pinned.points.empty() && !copies.pageable.points.empty(), "no copy times");
  for (const json& each : from.at("staged")) {
    copy_costs::staged_curve next;
    decode(each.at("threads"), next.threads);
    decode(each.at("time"), next.time);
    expect(!next.time.points.empty(), "no copy times");
    expect(copies.staged.empty() || copies.staged.back().threads < next.threads,
           "thread counts do not rise");
    copies.staged.push_back(std::move(next));
  }
}

}  // namespace

std::string profile_to_json(const profile& costs) {
  json whole = {{"format", "headrace-profile"}, {"schema", profile_schema}};
  for_each_field(costs, [&](const char* name, const auto& field) { whole[name] = encoded(field); });
  return whole.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

profile profile_from_json(std::string_view text) {
  // Copying a value recurses, so nothing deeper than a profile goes is kept.
  const auto shallow = [](int depth, json::parse_event_t, json&) { return depth < 16; };
  const json whole = json::parse(text, shallow, false);
  expect(whole.is_object() && whole.value("format", json()) == "headrace-profile",
         "not a profile from headrace probe, or a damaged one");
  expect(whole.value("schema", json()) == profile_schema,
         "the profile is from another version of Headrace: run headrace probe again");
  profile costs{.measured = true};
  for_each_field(costs, [&](const char* name, auto& field) {
    if (may_be_absent(name) && !whole.contains(name)) return;
    try {
      decode(whole.at(name), field);
    } catch (const json::exception&) {
      throw error(fmt::format("the profile's {} is missing or damaged", name));
    } catch (const error& broken) {
      throw error(fmt::format("the profile's {} is damaged: {}", name, broken.what()));
    }
  });
  return costs;
}

}  // namespace headrace::machine
