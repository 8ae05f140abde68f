#include "policy/settings.hpp"

#include <gtest/gtest.h>

#include <cctype>
#include <set>

namespace headrace::policy {

TEST(setting_table, each_variable_is_named_after_its_flag) {
  std::set<std::string> variables;
  for (const setting& each : all_settings()) {
    std::string expected = "HEADRACE_";
    for (const char letter : std::string_view(each.flag)) {
      expected += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    }
    EXPECT_EQ(each.variable, expected);
    EXPECT_TRUE(variables.insert(expected).second) << expected;
  }
}

TEST(setting_table, each_number_keeps_to_its_range) {
  for (const setting& each : all_settings()) {
    if (!each.holds<int>()) continue;
    settings chosen;
    EXPECT_LT(each.least, each.most) << each.flag;
    EXPECT_EQ(each.assign(chosen, std::to_string(each.most)), "") << each.flag;
    EXPECT_NE(each.assign(chosen, std::to_string(each.most + 1)), "") << each.flag;
    EXPECT_NE(each.assign(chosen, std::to_string(each.least - 1)), "") << each.flag;
    EXPECT_EQ(chosen.*std::get<int settings::*>(each.member), each.most) << each.flag;
  }
}

}  // namespace headrace::policy
