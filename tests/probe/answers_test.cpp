#include <gtest/gtest.h>

#include "machine/memory_advice.hpp"
#include "os/units.hpp"
#include "policy/break_even.hpp"
#include "probe/sampler.hpp"

namespace headrace::machine {
namespace {

std::string advice_for(std::string_view device) {
  std::string kinds;
  for (const buffer_use use : all_buffer_uses) {
    (kinds += name_of(advise_memory(find_known_device(device)->traits, use).memory)) += ' ';
  }
  return kinds;
}

TEST(advice, follows_what_each_generation_caches) {
  EXPECT_EQ(advice_for("tx2"), "device pinned pinned managed managed ");
  EXPECT_EQ(advice_for("xavier"), "device pinned pinned managed pinned ");
  EXPECT_EQ(advice_for("thor"), "device pinned pinned registered pinned ");
  EXPECT_EQ(advice_for("discrete"), "device pinned pinned mirrored mirrored ");
}

TEST(break_even, is_the_cost_of_pinning_over_the_saving_per_transfer) {
  const auto flat = [](double seconds) { return curve{{{gib, seconds}}}; };
  const profile costs{.driver_pin = flat(8),
                      .driver_unpin = flat(2),
                      .fast_pin = flat(1),
                      .fast_unpin = flat(1),
                      .upload = {flat(1), flat(4)},
                      .download = {flat(1), flat(1.01)}};
  EXPECT_EQ(policy::pinning_break_even(costs, direction::upload, gib), 4);
  EXPECT_EQ(policy::pinning_break_even(costs, direction::upload, gib, policy::pinned_by::headrace),
            1);
  EXPECT_EQ(policy::pinning_break_even(costs, direction::download, gib), std::nullopt);
}

TEST(sampler, takes_medians_and_leaves_out_sizes_that_would_take_too_long) {
  int calls = 0;
  const auto times = probe::sampler().curves(1, {mib, 2 * mib, gib}, [&](std::size_t bytes) {
    const double outlier = ++calls == 1 ? 100 : 1;
    return probe::sampler::sample{outlier * static_cast<double>(bytes) / 1e9};
  });
  ASSERT_EQ(times[0].points.size(), 2);
  EXPECT_DOUBLE_EQ(times[0].points[0].seconds, mib / 1e9);
}

TEST(sampler, takes_one_sample_once_it_is_late) {
  int calls = 0;
  const auto median =
      probe::sampler(0).medians([&] { return probe::sampler::sample{++calls * 1.0}; });
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(median, std::vector{1.0});
}

}  // namespace
}  // namespace headrace::machine
