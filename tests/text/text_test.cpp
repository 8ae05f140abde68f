#include "text/format.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "os/units.hpp"
#include "text/notice.hpp"
#include "text/printable.hpp"

namespace headrace::text {

TEST(text, formats_sizes_times_and_counts) {
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(3 * gib / 2), "1.5 GiB");
  EXPECT_EQ(format_seconds(0.406), "406 ms");
  EXPECT_EQ(format_seconds(0.99996), "1.00 s");
  EXPECT_EQ(format_seconds(41.23e-6), "41.2 µs");
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_count(1, "copy", "copies"), "1 copy");
  EXPECT_EQ(format_count(1000, "upload"), "1,000 uploads");
}

TEST(text, parses_sizes_and_refuses_the_rest) {
  EXPECT_EQ(parse_bytes("4096"), 4096U);
  EXPECT_EQ(parse_bytes("512MiB"), 512 * mib);
  EXPECT_EQ(parse_bytes("2 g"), 2 * gib);
  for (const char* bad : {"", "-1", "1.5G", "3 apples", "99999999999T"}) {
    EXPECT_EQ(parse_bytes(bad), std::nullopt) << bad;
  }
}

TEST(text, escapes_what_a_terminal_would_act_on) {
  EXPECT_EQ(printable("kernel<µ>"), "kernel<µ>");
  EXPECT_EQ(printable("\x1b[2J\n"), "\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b|\xff|\xe2\x80"), "\\xc2\\x9b|\\xff|\\xe2\\x80");
  // Too long a form, a surrogate, past the last code point, and a line separator.
  EXPECT_EQ(printable("\xc0\xaf|\xed\xa0\x80"), "\\xc0\\xaf|\\xed\\xa0\\x80");
  EXPECT_EQ(printable("\xf4\x90\x80\x80|\xe2\x80\xa8"), "\\xf4\\x90\\x80\\x80|\\xe2\\x80\\xa8");
  EXPECT_EQ(printable("\xe2\U0001f680\x7f"), "\\xe2\U0001f680\\x7f");
}

TEST(notice, is_one_safe_line_and_survives_a_closed_pipe) {
  const auto speak = [] {
    notice("two\nlines");
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) _exit(2);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    std::signal(SIGPIPE, SIG_DFL);
    notice("unheard");
    _exit(0);
  };
  EXPECT_EXIT(speak(), ::testing::ExitedWithCode(0),
              R"(^headrace: two\\x0alines)"
              "\n$");
}

}  // namespace headrace::text
