#include "text/printable.hpp"

#include <fmt/format.h>
#include <utf8/unchecked.h>

namespace headrace::text {
namespace {

bool is_harmless(char32_t code) {
  const bool controls = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !controls && !reorders;
}

std::string escaped(std::string_view bytes) {
  std::string codes;
  for (const char byte : bytes) codes += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return codes;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  for (const char* at = text.begin(); at != text.end();) {
    for (const char* invalid = utf8::find_invalid(at, text.end()); at != invalid;) {
      const char* start = at;
      const bool harmless = is_harmless(utf8::unchecked::next(at));
      const std::string_view character(start, at);
      safe += harmless ? character : escaped(character);
    }
    if (at != text.end()) safe += escaped({at++, 1});
  }
  return safe;
}

}  // namespace headrace::text
