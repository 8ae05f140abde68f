#include "accelerate/settings.hpp"

#include <cstdlib>

#include "accelerate/auto/habits.hpp"
#include "text/notice.hpp"

namespace headrace::accelerate {
namespace {

settings read_settings() {
  settings read;
  for (const policy::setting& each : policy::all_settings()) {
    const char* text = std::getenv(each.variable);
    if (each.for_command || text == nullptr || *text == '\0') continue;
    const std::string expected = each.assign(read, text);
    if (!expected.empty()) text::notice(std::string("ignoring ") + each.variable + ": " + expected);
  }
  apply_habits(read);
  return read;
}

}  // namespace

const settings& current_settings() {
  static const auto* const read = new settings(read_settings());
  return *read;
}

}  // namespace headrace::accelerate
