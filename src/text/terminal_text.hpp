#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "text/printable.hpp"

namespace headrace::text {

// In characters, not bytes: "µs" takes two columns.
inline std::size_t columns_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

/// Lays out lines, paragraphs and tables. All of it goes through `printable`.
class terminal_text {
 public:
  void blank() { text_ += '\n'; }
  void line(std::string_view content) { (text_ += printable(content)) += '\n'; }

  /// Wraps at spaces. Later lines are indented by `indent`, and the first one by `lead`.
  void paragraph(std::string_view content, std::string_view lead = {}, std::size_t indent = 0) {
    constexpr std::size_t width = 100;
    std::string pending(lead);
    for (bool first = true; !content.empty(); first = false) {
      const std::string_view word = content.substr(0, content.find(' '));
      content.remove_prefix(std::min(word.size() + 1, content.size()));
      if (!first && columns_of(pending) + 1 + columns_of(word) > width) {
        line(pending);
        pending.assign(indent, ' ');
      } else if (!first) {
        pending += ' ';
      }
      pending += word;
    }
    line(pending);
  }

  /// `alignment` has an `l` or an `r` for each column.
  void table(std::vector<std::vector<std::string>> rows, std::string_view alignment) {
    std::vector<std::size_t> widths(alignment.size());
    for (auto& row : rows) {
      for (std::size_t at = 0; at < row.size(); ++at) {
        row[at] = printable(row[at]);
        widths[at] = std::max(widths[at], columns_of(row[at]));
      }
    }
    for (const auto& row : rows) {
      std::string joined;
      for (std::size_t at = 0; at < row.size(); ++at) {
        const std::string padding(widths[at] - columns_of(row[at]), ' ');
        joined += "  " + (alignment[at] == 'r' ? padding + row[at] : row[at] + padding);
      }
      line(joined.substr(0, joined.find_last_not_of(' ') + 1));
    }
  }

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

}  // namespace headrace::text
