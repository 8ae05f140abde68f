#pragma once

#include <atomic>
#include <functional>

#include "driver/abi.hpp"
#include "policy/reasons.hpp"
#include "policy/referee.hpp"

namespace headrace::transfer {

/// A referee for copies that several threads make at once.
///
/// The driver makes pageable copies one at a time, so a staged copy that shared the link with three
/// others is charged a quarter of its time. And while the driver copies it takes no other call, so
/// it is timed only alone, and so is not held against staged copies of its own class.
class copy_judge {
 public:
  class call {
   public:
    /// Without a judge, every copy is to be staged.
    call(copy_judge* judge, std::size_t bytes, double expected_seconds);
    ~call();
    call(const call&) = delete;
    call& operator=(const call&) = delete;

    [[nodiscard]] policy::path taken() const { return verdict_.taken; }
    [[nodiscard]] policy::reason why_driver() const {
      return verdict_.stepped_aside ? policy::reason::lost : policy::reason::trial;
    }

    CUresult make_staged(const std::function<CUresult()>& copy);
    CUresult make_by_driver(const std::function<CUresult()>& copy);

   private:
    copy_judge* judge_;
    std::size_t bytes_;
    double expected_seconds_;
    policy::referee::verdict verdict_;
    std::optional<double> seconds_;
  };

  /// Of every kind, with those that wait for their turn.
  static int copies_under_way();

 private:
  struct driver_copies {
    std::atomic<std::uint64_t> begun{0};
    std::atomic<std::uint64_t> ended{0};
  };

  policy::referee referee_;
  std::array<driver_copies, policy::size_classes> by_driver_{};
};

}  // namespace headrace::transfer
