#include "control/shared_counters.hpp"

#include <cstdlib>

namespace headrace::control {
namespace {

constexpr const char* counters_variable = "HEADRACE_COUNTERS";

counters* join_counters() {
  const char* address = std::getenv(counters_variable);
  if (address == nullptr) return nullptr;
  return static_cast<counters*>(os::shared_segment::join(address, sizeof(counters)));
}

}  // namespace

shared_counters::shared_counters(bool time_phases) {
  static_cast<counters*>(memory_.data())->time_phases = time_phases;
}

void shared_counters::attach(os::process_options& process) const {
  process.environment[counters_variable] = memory_.address();
}

counters& totals() {
  static constinit counters unread{};
  static counters* const joined = join_counters();
  return joined != nullptr ? *joined : unread;
}

}  // namespace headrace::control
