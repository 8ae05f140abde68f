// Small blocks find the bytes that they would find without us. See Note [The block cache].

#include <map>
#include <random>

#include "accelerate/accelerated.hpp"
#include "os/units.hpp"

namespace headrace::testing {
namespace {

// The driver's page: first fit, old bytes while any block is live, and zeros after that.
class model_page {
 public:
  std::size_t place(std::size_t size) {
    std::size_t at = 0;
    for (const auto& [start, taken] : live_) {
      if (start - at >= size) break;
      at = round_up(start + taken, 512);
    }
    live_[at] = size;
    return at;
  }

  byte_vector replace(std::size_t at, const byte_vector& contents) {
    byte_vector before = contents;
    std::swap_ranges(before.begin(), before.end(), &bytes_[at]);
    return before;
  }

  void remove(std::size_t at) {
    live_.erase(at);
    if (live_.empty()) std::ranges::fill(bytes_, 0);
  }

 private:
  std::map<std::size_t, std::size_t> live_;
  byte_vector bytes_ = byte_vector(256 * kib);
};

}  // namespace

class small_blocks : public accelerated_test {};

TEST_F(small_blocks, hold_the_drivers_old_bytes_however_late_a_page_is_zeroed) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  constexpr std::size_t sizes[] = {512, 512, 3000, 9001};
  std::mt19937 random(1);
  model_page expected;
  std::vector<std::pair<CUdeviceptr, std::size_t>> live;
  const std::uint64_t reuses_before = done().device_reuses;
  for (int step = 0; step < 10'000; ++step) {
    if (random() % 3 >= live.size()) {
      const byte_vector filling(sizes[random() % std::size(sizes)], 1 + step % 255);
      CUdeviceptr block = 0;
      ASSERT_CU(cu.cuMemAlloc(&block, filling.size()));
      const std::size_t at = live.emplace_back(block, expected.place(filling.size())).second;
      ASSERT_TRUE(read(block, filling.size()) == expected.replace(at, filling)) << step;
      ASSERT_CU(cu.cuMemcpyHtoD(block, filling.data(), filling.size()));
      continue;
    }
    std::swap(live[random() % live.size()], live.back());
    fake::control().stall_memsets(random() % 3 == 0);
    EXPECT_CU(cu.cuMemFree(live.back().first));
    fake::control().stall_memsets(false);
    expected.remove(live.back().second);
    live.pop_back();
  }
  EXPECT_GT(done().device_reuses, reuses_before);
}

TEST_F(small_blocks, are_not_placed_behind_a_block_that_is_being_trimmed) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  kept_device_block(4 * kib);
  fake::control().reset();
  fake::control().delay("cuMemFree", 300'000);
  ASSERT_TRUE(eventually([] { return fake::control().calls("cuMemFree") > 0; }));
  EXPECT_EQ(device_block(9 * kib) % (2 * mib), 0U) << "later blocks would fill the gap before it";
  fake::control().reset();
}

}  // namespace headrace::testing
