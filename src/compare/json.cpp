#include <nlohmann/json.hpp>

#include "compare/output.hpp"

namespace headrace::compare {
namespace {

using nlohmann::ordered_json;

const char* key_of(outcome result) {
  constexpr const char* keys[] = {"same", "differs", "not_verified"};
  return keys[static_cast<int>(result)];
}

template <class Run, class Field>
ordered_json figure(const std::vector<Run>& runs, Field Run::* field) {
  if (runs.empty()) return nullptr;
  const std::vector<double> samples = each_of(runs, field);
  const auto [median, least, most] = spread_of(samples);
  return {{"median", median}, {"min", least}, {"max", most}, {"samples", samples}};
}

ordered_json side_as_json(const side& runs) {
  return {{"wall_seconds", figure(runs.timed, &os::process_result::wall_seconds)},
          {"cpu_seconds", figure(runs.timed, &os::process_result::cpu_seconds)},
          {"peak_host_bytes", figure(runs.timed, &os::process_result::peak_host_bytes)},
          {"startup_seconds", figure(runs.phases, &phase_times::startup)},
          {"allocation_seconds", figure(runs.phases, &phase_times::allocation)},
          {"copy_seconds", figure(runs.phases, &phase_times::copies)}};
}

ordered_json check_as_json(const check& checked) {
  constexpr const char* subjects[] = {"exit_status", "stdout", "stderr", "file"};
  return {{"subject", subjects[static_cast<int>(checked.what)]},
          {"path", checked.path.empty() ? ordered_json() : ordered_json(checked.path)},
          {"result", key_of(checked.found.result)},
          {"compared_tokens", checked.found.compared_tokens},
          {"masked_tokens", checked.found.masked_tokens},
          {"detail", checked.found.detail}};
}

}  // namespace

ordered_json as_json(const comparison& compared, const std::vector<std::string>& program) {
  constexpr const char* changes[] = {"faster", "no_gain", "slower"};
  const auto [change, ratio] = compared.gain();
  ordered_json result = {
      {"schema", 1},
      {"command", program},
      {"runs", compared.plain.timed.size()},
      {"extra_runs", compared.plain.extra.size()},
      {"plain", side_as_json(compared.plain)},
      {"run", side_as_json(compared.accelerated)},
      {"verdict", changes[static_cast<int>(change)]},
      {"speedup", {{"median", ratio.median}, {"min", ratio.least}, {"max", ratio.most}}}};
  if (compared.on_standby)
    result["run"]["cpu_seconds"] = result["run"]["peak_host_bytes"] = nullptr;
  const auto wall = [&](const char* name) -> double {
    return result[name]["wall_seconds"]["median"];
  };
  const double saved = wall("plain") - wall("run");
  result["seconds_saved"] = saved;
  result["results"] = key_of(compared.results());
  for (const check& each : compared.checks) result["checks"].push_back(check_as_json(each));
  result["warnings"] = compared.warnings;
  return result;
}

}  // namespace headrace::compare
