#include "analysis/timing/intervals.hpp"

#include <algorithm>

namespace headrace::analysis {

std::int64_t busy_time::add(std::int64_t start, std::int64_t end) {
  if (end <= start) return 0;
  if (intervals_.empty() || start > intervals_.back().end) {
    intervals_.push_back({start, start, total_});
  }
  interval& last = intervals_.back();
  const std::int64_t added = end > last.end ? end - last.end : 0;
  last.end += added;
  total_ += added;
  return added;
}

std::int64_t busy_time::busy_until(std::int64_t time) const {
  // Questions are about the oldest intervals nearly always, so widen the search from there.
  std::size_t reach = 1;
  while (reach < intervals_.size() && intervals_[reach - 1].end <= time) reach *= 4;
  const auto limit =
      intervals_.begin() + static_cast<std::ptrdiff_t>(std::min(reach, intervals_.size()));
  const auto holder = std::ranges::upper_bound(intervals_.begin(), limit, time, {}, &interval::end);
  if (holder == intervals_.end()) return total_;
  return holder->busy_before + (time > holder->start ? time - holder->start : 0);
}

std::int64_t busy_time::overlap(std::int64_t start, std::int64_t end) const {
  if (end <= start || intervals_.empty() || end <= intervals_.front().start) return 0;
  return busy_until(end) - busy_until(start);
}

void busy_time::forget_before(std::int64_t time) {
  while (!intervals_.empty() && intervals_.front().end < time) intervals_.pop_front();
}

std::int64_t time_claims::claim(std::int64_t start, std::int64_t end) {
  if (end <= start) return 0;
  std::int64_t unclaimed = end - start;
  std::int64_t joined_start = start;
  std::int64_t joined_end = end;
  auto other = start_by_end_.lower_bound(start);
  for (; other != start_by_end_.end() && other->second <= end; other = start_by_end_.erase(other)) {
    const auto [other_end, other_start] = *other;
    unclaimed -= std::min(end, other_end) - std::max(start, other_start);
    joined_start = std::min(joined_start, other_start);
    joined_end = std::max(joined_end, other_end);
  }
  start_by_end_.emplace_hint(other, joined_end, joined_start);
  return unclaimed;
}

void time_claims::forget_before(std::int64_t time) {
  start_by_end_.erase(start_by_end_.begin(), start_by_end_.upper_bound(time));
}

}  // namespace headrace::analysis
