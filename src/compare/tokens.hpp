#pragma once

// Lines and tokens of a program's output. A token is a word, a number or a punctuation mark. These
// loops see every byte of every run, so they are inline and allocate nothing.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace headrace::compare {

/// Extends a hash. Two sequences that differ in one place never get the same.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

enum class letter : std::uint8_t { word, mark, blank, line_break };

inline letter letter_of(char byte) {
  static constexpr auto table = [] {
    std::array<letter, 256> all{};  // what is not ASCII belongs to words
    for (int code = 0; code < 0x80; ++code) {
      const bool alphabetic = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
      if (!alphabetic && (code < '0' || code > '9')) all[code] = letter::mark;
    }
    // Signs and points belong to numbers, so that "1e-05" and "0.2" are one token each.
    all['_'] = all['.'] = all['-'] = all['+'] = letter::word;
    all[' '] = all['\t'] = letter::blank;
    all['\n'] = letter::line_break;
    return all;
  }();
  return table[static_cast<unsigned char>(byte)];
}

struct token {
  std::string_view text;  ///< empty for the one that ends each line
  std::uint64_t hash = 0;
  std::uint64_t blanks = 0;  ///< a hash of those before it
};

/// Removes the first token from what is left of a line.
inline token take_token(std::string_view& line) {
  const char* at = line.data();
  const char* const end = at + line.size();
  token taken;
  for (; at != end && letter_of(*at) == letter::blank; ++at) taken.blanks = mix(taken.blanks, *at);
  const char* const start = at;
  for (; at != end && letter_of(*at) == letter::word; ++at) taken.hash = mix(taken.hash, *at);
  if (at == start && at != end) taken.hash = mix(1, *at++);
  taken.text = {start, at};
  line = {at, end};
  return taken;
}

/// How many bytes two lines have in common at their start, without a word that goes on differently.
inline std::size_t common_tokens_length(std::string_view one, std::string_view other) {
  std::size_t length = std::ranges::mismatch(one, other).in1 - one.begin();
  if (length == one.size() && length == other.size()) return length;
  while (length > 0 && letter_of(one[length - 1]) == letter::word) --length;
  return length;
}

struct measured_line {
  std::string_view text;
  std::size_t tokens = 0;
};

/// The first line of `text`, without its line break.
inline measured_line first_line(std::string_view text) {
  std::size_t length = 0;
  std::size_t tokens = 0;
  for (bool in_word = false; length != text.size(); ++length) {
    const letter kind = letter_of(text[length]);
    if (kind == letter::line_break) break;
    tokens += static_cast<int>(kind == letter::mark) +
              static_cast<int>(kind == letter::word) * static_cast<int>(!in_word);
    in_word = kind == letter::word;
  }
  return {text.substr(0, length), tokens};
}

/// A text that ends in a line break ends in an empty line, so that losing it is a difference.
template <class Visitor>
void for_each_line(std::string_view text, Visitor visit) {
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find('\n');
    visit(text.substr(0, end));
  }
}

inline bool holds_digit(std::string_view text) {
  for (const char byte : text) {
    if (byte >= '0' && byte <= '9') return true;
  }
  return false;
}

/// A hash of a line without its numbers and repeated tokens: the same for lines that one statement
/// of the program printed.
inline std::uint64_t wording_of(std::string_view line) {
  std::uint64_t wording = 0;
  std::uint64_t last = 0;
  for (token each = take_token(line); !each.text.empty(); each = take_token(line)) {
    const std::uint64_t hash = holds_digit(each.text) ? 1 : each.hash;
    if (hash != last) wording = mix(wording, hash);
    last = hash;
  }
  return wording;
}

}  // namespace headrace::compare
