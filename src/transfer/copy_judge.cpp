#include "transfer/copy_judge.hpp"

#include <algorithm>

namespace headrace::transfer {
namespace {

constinit std::atomic<int> calls_under_way{0};
constinit std::atomic<int> calls_copying{0};

// Returns a copy's time, shared among those that ran beside it.
double time_share_of(const std::function<CUresult()>& copy, CUresult& result) {
  const int at_start = ++calls_copying;
  const policy::stopwatch watch;
  result = copy();
  return watch.seconds() / std::max(at_start, calls_copying--);
}

}  // namespace

int copy_judge::copies_under_way() { return calls_under_way; }

copy_judge::call::call(copy_judge* judge, std::size_t bytes, double expected_seconds)
    : judge_(judge), bytes_(bytes), expected_seconds_(expected_seconds) {
  const bool alone = ++calls_under_way == 1;
  if (judge != nullptr) verdict_ = judge->referee_.choose(bytes);
  if (!alone && !verdict_.stepped_aside) verdict_.taken = policy::path::ours;
}

copy_judge::call::~call() {
  --calls_under_way;
  if (judge_ != nullptr) judge_->referee_.note(bytes_, verdict_.taken, seconds_, expected_seconds_);
}

CUresult copy_judge::call::make_staged(const std::function<CUresult()>& copy) {
  if (judge_ == nullptr) return copy();
  const driver_copies& rivals = judge_->by_driver_[policy::size_class(bytes_)];
  const std::uint64_t ended_before = rivals.ended;
  CUresult result = CUDA_SUCCESS;
  const double seconds = time_share_of(copy, result);
  if (result == CUDA_SUCCESS && rivals.begun == ended_before) seconds_ = seconds;
  return result;
}

CUresult copy_judge::call::make_by_driver(const std::function<CUresult()>& copy) {
  driver_copies& own = judge_->by_driver_[policy::size_class(bytes_)];
  ++own.begun;
  const bool alone = calls_under_way == 1;
  const policy::stopwatch watch;
  const CUresult result = copy();
  if (result == CUDA_SUCCESS && alone && verdict_.taken == policy::path::timed_driver) {
    seconds_ = watch.seconds();
  }
  ++own.ended;
  return result;
}

}  // namespace headrace::transfer
