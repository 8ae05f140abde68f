#include "accelerate/cache/ledger.hpp"

#include <gtest/gtest.h>

#include "os/units.hpp"

namespace headrace::accelerate {

constexpr CUdeviceptr page_start = 64 * mib;

class ledger_test : public ::testing::Test {
 protected:
  void allocate(CUdeviceptr address, std::size_t bytes, unsigned long long page_id = 0) {
    blocks.add({{.width = bytes}, address, bytes}, page_id, now);
  }

  // With zeroing that succeeds wherever the ledger asks for one.
  ledger::retirement release(CUdeviceptr address) {
    plan = blocks.plan_free(address, block_kind::device, now).value();
    now += std::chrono::milliseconds(1);
    return blocks.retire(plan.freed, plan.worth_keeping, now);
  }

  void keep(CUdeviceptr address, std::size_t bytes) {
    do {
      allocate(address, bytes);
    } while (!release(address).kept);
  }

  ledger blocks;
  ledger::free_plan plan;
  ledger::time_point now;
};

TEST_F(ledger_test, reuses_the_newest_block_and_evicts_the_oldest) {
  for (const CUdeviceptr address : {64 * mib, 32 * mib, 128 * mib}) keep(address, 3 * mib);
  EXPECT_EQ(blocks.kept_bytes(block_kind::device), 12 * mib);
  EXPECT_FALSE(blocks.reuse({.width = 3 * mib - 1}, 0, 0));
  EXPECT_EQ(blocks.reuse({.width = 3 * mib}, 0, 0)->address, 128 * mib);
  EXPECT_EQ(blocks.evict([](const block&) { return true; }, now).at(0).address, 64 * mib);
  EXPECT_TRUE(blocks.kept_at(35 * mib - 1));
  EXPECT_FALSE(blocks.kept_at(35 * mib));
}

TEST_F(ledger_test, only_one_of_two_racing_frees_gets_a_plan) {
  allocate(page_start, 4 * mib);
  EXPECT_FALSE(blocks.plan_free(page_start, block_kind::pinned, now));
  EXPECT_TRUE(blocks.plan_free(page_start, block_kind::device, now));
  EXPECT_FALSE(blocks.plan_free(page_start, block_kind::device, now));
}

TEST_F(ledger_test, the_last_block_of_a_page_answers_for_the_holes) {
  keep(page_start, 512);
  allocate(page_start + 512, 100);
  allocate(page_start + 1024, 200);
  EXPECT_FALSE(blocks.reuse({.width = 512}, 0, 0)) << "the driver would give old bytes here";
  release(page_start + 512);
  EXPECT_FALSE(plan.worth_keeping);
  const ledger::retirement last = release(page_start + 1024);
  ASSERT_EQ(plan.holes.size(), 1U);
  EXPECT_EQ(plan.holes[0].address, page_start + 512);
  EXPECT_FALSE(last.kept || !last.evicted.empty());
  EXPECT_TRUE(blocks.reuse({.width = 512}, 0, 0));
}

TEST_F(ledger_test, a_page_that_cannot_be_cleaned_is_let_go) {
  keep(page_start, 512);
  allocate(page_start + 512, 100);
  blocks.never_keep(page_start + 550);
  EXPECT_EQ(release(page_start + 512).evicted.at(0).address, page_start);
  EXPECT_EQ(blocks.kept_count(), 0U);
}

TEST_F(ledger_test, a_page_that_outlived_its_last_free_is_not_taken_for_new) {
  keep(128 * mib, 512);
  allocate(page_start, 512, 7);
  blocks.never_keep(page_start);
  release(page_start);
  allocate(page_start, 512, 7);
  EXPECT_FALSE(release(page_start).kept);
  allocate(page_start, 512, 8);
  EXPECT_TRUE(release(page_start).kept);
}

TEST_F(ledger_test, a_page_that_something_unknown_holds_is_left_alone) {
  keep(128 * mib, 512);
  allocate(page_start + 4096, 512);
  EXPECT_FALSE(release(page_start + 4096).kept);
}

TEST_F(ledger_test, a_size_is_kept_only_if_it_came_back_soon_after_a_free) {
  for (const CUdeviceptr address : {32 * mib, 64 * mib}) allocate(address, 4 * mib);
  EXPECT_FALSE(release(32 * mib).kept);
  EXPECT_FALSE(release(64 * mib).kept);
  now += kept_for;
  allocate(32 * mib, 4 * mib);
  EXPECT_FALSE(release(32 * mib).kept);
  allocate(32 * mib, 4 * mib);
  EXPECT_TRUE(release(32 * mib).kept);
}

TEST_F(ledger_test, blocks_that_fill_their_pages_are_not_kept_for_other_sizes) {
  for (std::size_t i = 0; i < 20; ++i) {
    allocate(page_start + i * 2 * mib, mib + 512 * (i + 1));
    EXPECT_FALSE(release(page_start + i * 2 * mib).kept);
  }
}

TEST_F(ledger_test, a_block_is_reused_only_once_its_zeroing_has_ended) {
  allocate(page_start, 4 * mib);
  block freed = blocks.plan_free(page_start, block_kind::device, now)->freed;
  freed.ready_at = 5;
  blocks.retire(freed, true, now);
  EXPECT_FALSE(blocks.reuse(freed.asked, 0, 4));
  EXPECT_TRUE(blocks.reuse(freed.asked, 0, 5));
}

TEST_F(ledger_test, parked_blocks_are_never_reused_and_go_with_their_page) {
  keep(page_start, 512);
  allocate(page_start + 512, 100);
  blocks.park(blocks.plan_free(page_start + 512, block_kind::device, now)->freed, {}, now);
  EXPECT_TRUE(blocks.kept_at(page_start + 512));
  EXPECT_FALSE(blocks.reuse({.width = 100}, 0, UINT64_MAX));
  allocate(page_start + 1024, 100);
  EXPECT_EQ(release(page_start + 1024).evicted.size(), 2U);
  EXPECT_EQ(blocks.kept_count(), 0U);
}

TEST_F(ledger_test, what_holds_a_page_with_parked_blocks_is_never_split) {
  keep(page_start, 512);
  allocate(page_start + 512, 100);
  blocks.park(blocks.plan_free(page_start + 512, block_kind::device, now)->freed, {}, now);
  EXPECT_FALSE(blocks.reuse({.width = 512}, 0, UINT64_MAX));
  EXPECT_EQ(blocks.evict([](const block&) { return true; }, now).size(), 2U);
  EXPECT_EQ(blocks.kept_count(), 0U);
}

}  // namespace headrace::accelerate
