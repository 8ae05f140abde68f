#include "os/crew.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>
#include <vector>

namespace headrace::os {

TEST(crew, every_piece_is_done_once_whoever_calls) {
  const auto many_jobs = [] {
    for (int job = 0; job < 200; ++job) {
      std::vector<int> visits(1000 + job);
      for_each_piece(visits.size(), 7, 1 + job % 6, [&](std::size_t offset, std::size_t length) {
        for (std::size_t i = offset; i < offset + length; ++i) ++visits[i];
      });
      ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
    }
  };
  const std::jthread other(many_jobs);
  many_jobs();
}

TEST(crew, all_helpers_arrive_when_new_and_after_sleeping) {
  for (int job = 0; job < 3; ++job) {
    const crew_lease crew;
    ASSERT_TRUE(crew);
    EXPECT_FALSE(crew_lease());
    std::atomic<int> present{0};
    const auto wait_for_all = [&] {
      while (present < 5) std::this_thread::yield();
    };
    crew.run(5, cpu_mask::of_this_thread(), wait_for_all, [&] {
      ++present;
      wait_for_all();
    });
    EXPECT_EQ(present, 5);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(crew, gathers_without_a_job) {
  constexpr int threads = 12;
  gather_crew(threads, 1, threads);
  const auto in_process = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  for (int look = 0; look < 2000 && in_process() < threads; ++look) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_GE(in_process(), threads);
}

}  // namespace headrace::os
