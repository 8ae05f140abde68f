#include <gmock/gmock.h>

#include "compare/masking.hpp"
#include "compare/statistics.hpp"

namespace headrace::compare {
namespace {

using texts = std::vector<std::string>;

verdict judged(const texts& plain, const texts& accelerated) {
  return compare_texts(plain, accelerated);
}

TEST(masking, hides_only_tokens_that_vary_between_plain_runs) {
  const texts plain = {"sum=42,time=1.5ms\n", "sum=42,time=1e-05ms\n"};
  const verdict found = judged(plain, {"sum=42,time=0.3ms\n"});
  EXPECT_EQ(found.result, outcome::same);
  EXPECT_EQ(found.masked_tokens, 1);
  EXPECT_EQ(found.compared_tokens, 6);

  const verdict wrong = judged(plain, {"sum=42,time=0.3ms\n", "sum=43,time=0.3ms\n"});
  EXPECT_EQ(wrong.result, outcome::differs);
  EXPECT_THAT(wrong.detail,
              ::testing::AllOf(::testing::HasSubstr("line 1"), ::testing::HasSubstr("sum=43")));
}

TEST(masking, does_not_guess_that_a_steady_number_is_a_timing) {
  EXPECT_EQ(judged({"took 2 s\n", "took 2 s\n"}, {"took 1 s\n"}).result, outcome::differs);
}

TEST(masking, lets_a_masked_time_change_its_unit) {
  EXPECT_EQ(judged({"took 1.2 s\n", "took 1.3 s\n"}, {"took 900 ms\n"}).result, outcome::same);
  EXPECT_EQ(judged({"took 2 s\n", "took 2 s\n"}, {"took 2 ms\n"}).result, outcome::differs);
}

TEST(masking, lets_padding_change_only_beside_a_masked_token) {
  const texts plain = {"time=100.1 ms  ok\n", "time=100.2 ms  ok\n"};
  EXPECT_EQ(judged(plain, {"time=  9.5   ms  ok\n"}).result, outcome::same);
  EXPECT_EQ(judged(plain, {"time=100.1 ms ok\n"}).result, outcome::differs);
}

TEST(masking, sees_lines_and_tokens_that_come_or_go) {
  for (const char* changed : {"a\nb", "a\n", "a\nb\nc\n", "a\nb\n\n", "a\nb c\n", "b\na\n", ""}) {
    EXPECT_EQ(judged({"a\nb\n"}, {changed}).result, outcome::differs) << changed;
  }
  EXPECT_EQ(judged({""}, {"surprise"}).result, outcome::differs);
}

TEST(masking, masks_a_line_whose_shape_varies_and_still_checks_the_others) {
  const texts plain = {"[## ]\nsum 1\n", "[#]\nsum 1\n"};
  EXPECT_EQ(judged(plain, {"[]\nsum 1\n"}).masked_tokens, 4);
  EXPECT_EQ(judged(plain, {"[]\nsum 1\n"}).result, outcome::same);
  EXPECT_EQ(judged(plain, {"[]\nsum 2\n"}).result, outcome::differs);
}

TEST(masking, compares_lines_in_any_order_if_plain_runs_shuffle_them) {
  const texts plain = {"a 1\nb 2\nc 3\n", "b 2\na 1\nc 3\n"};
  EXPECT_EQ(judged(plain, {"c 3\nb 2\na 1\n"}).result, outcome::same);
  EXPECT_EQ(judged(plain, {"a 1\nb 9\nc 3\n"}).result, outcome::differs);
}

TEST(masking, finds_shuffled_lines_although_they_hold_addresses) {
  const texts plain = {"0x10 a 1\n0x10 b 2\nend\n", "0x20 b 2\n0x20 a 1\nend\n"};
  const verdict found = judged(plain, {"end\n0x30 b 2\n0x30 a 1\n"});
  EXPECT_EQ(found.result, outcome::same);
  EXPECT_EQ(found.masked_tokens, 2);
  EXPECT_EQ(judged(plain, {"0x30 a 1\n0x30 b 9\nend\n"}).result, outcome::differs);
}

TEST(masking, verifies_nothing_when_nothing_is_steady) {
  EXPECT_EQ(judged({"", ""}, {""}).result, outcome::not_verified);
  EXPECT_EQ(judged({"1\n", "2\n"}, {"3\n"}).result, outcome::not_verified);
  EXPECT_EQ(judged({"a\n", "a\na\n"}, {"a\n"}).result, outcome::not_verified);
}

TEST(speedup, is_the_ratio_of_medians_and_survives_a_disturbed_run) {
  const speedup found = speedup_of({2, 2.1, 1.9, 2, 2, 2, 2.2, 2, 2}, {1, 1, 1, 5, 1, 1, 1, 1, 1});
  EXPECT_EQ(found.change, speed_change::faster);
  EXPECT_DOUBLE_EQ(found.ratio.median, 2);
  EXPECT_DOUBLE_EQ(found.ratio.least, 0.4);
  EXPECT_DOUBLE_EQ(found.ratio.most, 2.2);
  EXPECT_EQ(speedup_of({1, 1, 1, 1}, {2, 2, 2, 2}).change, speed_change::slower);
}

TEST(speedup, is_no_gain_when_noisy_tiny_or_from_too_few_runs) {
  EXPECT_EQ(speedup_of({1, 2, 3, 4, 5}, {0.9, 1.8, 2.7, 3.6, 4.5}).change, speed_change::none);
  EXPECT_EQ(speedup_of({1.01, 1.01, 1.01, 1.01}, {1, 1, 1, 1}).change, speed_change::none);
  EXPECT_EQ(speedup_of({2, 2, 2}, {1, 1, 1}).change, speed_change::none);
}

}  // namespace
}  // namespace headrace::compare
