#include "policy/settings.hpp"

#include <array>
#include <charconv>

#include "text/format.hpp"

namespace headrace::policy {
namespace {

#define HEADRACE_ROW(type, name, flag_name, variable_name, text, ...) \
  setting{.flag = flag_name,                                          \
          .variable = variable_name,                                  \
          .help = text,                                               \
          .member = &settings::name,                                  \
          __VA_ARGS__},
constexpr std::array setting_table{HEADRACE_SETTINGS(HEADRACE_ROW)};
#undef HEADRACE_ROW

}  // namespace

std::string setting::assign(settings& into, std::string_view text) const {
  const auto expected = [&](const std::string& what) {
    return "expected " + what + ", not \"" + std::string(text) + "\"";
  };
  if (const auto* on = std::get_if<bool settings::*>(&member)) {
    const bool yes = text == "1" || text == "true" || text == "on" || text == "yes";
    const bool no = text == "0" || text == "false" || text == "off" || text == "no";
    if (!yes && !no) return expected("1 or 0");
    into.** on = yes;
  } else if (const auto* number = std::get_if<int settings::*>(&member)) {
    int value = 0;
    const auto read = std::from_chars(text.begin(), text.end(), value);
    if (read.ec != std::errc{} || read.ptr != text.end() || value < least || value > most) {
      return expected("a number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    into.** number = value;
  } else if (const auto* name = std::get_if<std::string settings::*>(&member)) {
    into.** name = text;
  } else {
    const auto bytes = text::parse_bytes(text);
    if (!bytes) return expected("a size such as 512M or 2GiB");
    into.*std::get<size_limit settings::*>(member) = bytes;
  }
  return "";
}

std::span<const setting> all_settings() { return setting_table; }

}  // namespace headrace::policy
