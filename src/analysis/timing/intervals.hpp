#pragma once

#include <cstdint>
#include <deque>
#include <map>

namespace headrace::analysis {

/// When something was busy: the union of intervals that are added in order of their starts.
class busy_time {
 public:
  /// Returns how much of the interval was not busy yet.
  std::int64_t add(std::int64_t start, std::int64_t end);
  [[nodiscard]] std::int64_t overlap(std::int64_t start, std::int64_t end) const;
  /// No question will be about earlier times.
  void forget_before(std::int64_t time);

 private:
  struct interval {
    std::int64_t start;
    std::int64_t end;
    std::int64_t busy_before;
  };
  [[nodiscard]] std::int64_t busy_until(std::int64_t time) const;

  std::deque<interval> intervals_;
  std::int64_t total_ = 0;
};

/// Hands out each moment once, to intervals that come in any order.
class time_claims {
 public:
  /// Returns how much of the interval was still free.
  std::int64_t claim(std::int64_t start, std::int64_t end);
  void forget_before(std::int64_t time);

 private:
  std::map<std::int64_t, std::int64_t> start_by_end_;
};

}  // namespace headrace::analysis
