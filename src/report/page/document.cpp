#include "report/page/document.hpp"

#include "report/page/assets.hpp"
#include "text/printable.hpp"

namespace headrace::report {

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text::printable(text)) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

document::document(std::ostream& out, std::string_view title) : out_(out) {
  add(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>)",
      title);
  out_ << "<style>\n" << assets::style << "</style>\n</head>\n<body>\n<main>\n";
}

void document::table(const std::vector<std::vector<std::string>>& rows,
                     std::string_view alignment) {
  add("<div class=\"wide\"><table>");
  for (const auto& row : rows) {
    add("<tr>");
    for (std::size_t at = 0; at < row.size(); ++at) {
      add("<{0} class=\"{1}\">{2}</{0}>", &row == rows.data() ? "th" : "td",
          alignment.substr(at, 1), row[at]);
    }
    add("</tr>");
  }
  add("</table></div>");
}

void document::plot(std::string_view kind, std::string_view json) {
  add(R"(<div class="plot {}"><p class="quiet missing">The plot needs JavaScript, and a Headrace
that was built with dygraphs.</p>)",
      kind);
  out_ << "<script type=\"application/json\">" << json << "</script></div>\n";
}

void document::finish(std::string_view script) {
  add("</main>");
  if (!script.empty()) {
    add("<footer>Made by Headrace. Plots by dygraphs, &copy; Dan Vanderkam, MIT licence.</footer>");
    out_ << "<script>\n" << assets::common_script << script << "</script>\n";
  }
  add("</body>\n</html>");
}

}  // namespace headrace::report
