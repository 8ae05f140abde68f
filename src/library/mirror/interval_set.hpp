#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <vector>

namespace headrace::library {

/// `[begin, end)`.
struct interval {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool overlaps(const interval& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

/// A set of positions, kept as intervals that neither overlap nor touch.
class interval_set {
 public:
  /// The parts of `range` that are in the set.
  [[nodiscard]] std::vector<interval> within(const interval& range) const {
    std::vector<interval> parts;
    for (auto next = begins_.upper_bound(range.begin);
         range.size() != 0 && next != begins_.end() && next->second < range.end; ++next) {
      parts.push_back({std::max(next->second, range.begin), std::min(next->first, range.end)});
    }
    return parts;
  }

  void insert(interval range) {
    if (range.size() == 0) return;
    auto next = begins_.lower_bound(range.begin);
    for (; next != begins_.end() && next->second <= range.end; next = begins_.erase(next)) {
      range = {std::min(range.begin, next->second), std::max(range.end, next->first)};
    }
    begins_[range.end] = range.begin;
  }

  void erase(const interval& range) {
    auto next = begins_.upper_bound(range.begin);
    while (range.size() != 0 && next != begins_.end() && next->second < range.end) {
      if (next->second < range.begin) begins_[range.begin] = next->second;
      if (next->first > range.end) {
        next->second = range.end;
        return;
      }
      next = begins_.erase(next);
    }
  }

 private:
  std::map<std::size_t, std::size_t> begins_;  // by end
};

}  // namespace headrace::library
