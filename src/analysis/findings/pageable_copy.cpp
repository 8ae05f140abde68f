// pageable-copy: large transfers that the driver stages through its own pinned buffer, on one
// thread.

#include <algorithm>
#include <unordered_map>

#include "analysis/findings/detector.hpp"
#include "analysis/phrases.hpp"

namespace headrace::analysis {
namespace {

class pageable_copy_detector final : public detector {
 public:
  explicit pageable_copy_detector(const analysis_input& given)
      : detector(given), uploads_(given.new_call_group()), downloads_(given.new_call_group()) {}

  void see(const step& current) override {
    const trace::event& copy = current.what;
    if (!current.is_transfer || copy.memory != trace::memory_kind::pageable ||
        copy.bytes < small_copy_bytes) {
      return;
    }
    const double seconds = current.transfer_seconds();
    (copy.direction == trace::copy_direction::upload ? uploads_ : downloads_).add(copy, seconds);
    pinned_seconds_ += costs_of(copy.direction, given_.costs).pinned.seconds_for(copy.bytes);
    saved_by_staging_ += current.saved_by_run;
    if (copy.has(trace::flag::untouched)) untouched_bytes_ += copy.bytes;
    if (buffers_.size() < most_buffers) {
      std::uint64_t& bytes = buffers_[copy.address];
      bytes = std::max(bytes, copy.bytes);
    }
  }

  conclusion conclude(const timing& timed) override {
    call_group copies = uploads_;
    copies.add(downloads_);
    // Where the GPU reads host memory directly, pageable copies are as fast as any.
    if (copies.count() == 0 || copies.seconds() < 1.25 * pinned_seconds_) return {};

    finding found = copies.to_finding(given_.recorded);
    describe(uploads_, "upload", given_.costs.upload, found);
    describe(downloads_, "download", given_.costs.download, found);
    if (untouched_bytes_ > 0) {
      found.evidence.push_back(
          fmt::format("{} went to memory that was never touched, and paid for its page faults too.",
                      format_bytes(untouched_bytes_)));
    }
    found.measures = {{"uploads", as_number(uploads_.count())},
                      {"uploaded_bytes", as_number(uploads_.bytes())},
                      {"downloads", as_number(downloads_.count())},
                      {"downloaded_bytes", as_number(downloads_.bytes())}};
    if (given_.shares_memory) {
      found.fix =
          "This GPU shares the CPU's memory, so drop the copies: let headrace::choose_memory() "
          "pick memory that both can use.";
    } else {
      predict(found);
    }
    if (found.seconds_saved && *found.seconds_saved < found.seconds_lost / 20 &&
        matters(found.seconds_lost, timed.totals)) {
      return {.notes = {fmt::format(
                  "Pageable copies took {}, but they are too few for pinning{} to pay.",
                  format_seconds(found.seconds_lost),
                  policy::can_stage_copies(given_.replay.host().gpu) ? " or staging" : "")}};
    }
    return {.found = std::move(found)};
  }

 private:
  static constexpr std::size_t most_buffers = 1U << 16U;

  void describe(const call_group& copies, const char* noun, const machine::copy_costs& way,
                finding& found) const {
    if (copies.count() == 0) return;
    const std::uint64_t size = copies.mean_bytes();
    std::string sentence =
        fmt::format("{}{} ran at {}", format_count(copies.count(), noun), of_size(size),
                    format_speed(copies.bytes(), copies.seconds()));
    if (!given_.shares_memory) {
      sentence += fmt::format("; pinned memory reaches {} {}",
                              format_speed(size, way.pinned.seconds_for(size)),
                              given_.costs.measured ? "here" : "on a PCIe 5 server");
    }
    found.evidence.push_back(sentence + ".");
  }

  void predict(finding& found) const {
    const machine::curve& pinning = policy::can_pin_fast(given_.replay.host().gpu)
                                        ? given_.costs.fast_pin
                                        : given_.costs.driver_pin;
    double pinning_seconds = 0;
    for (const auto& [address, bytes] : buffers_) {
      pinning_seconds += pinning.seconds_for(bytes);
    }
    if (!policy::can_stage_copies(given_.replay.host().gpu)) {
      found.evidence.emplace_back(
          "This GPU reads pageable memory directly, so headrace run leaves its copies to the "
          "driver.");
    }
    found.seconds_saved_by_run = std::max(saved_by_staging_, 0.0);
    found.seconds_saved = std::max(found.seconds_saved_by_run,
                                   found.seconds_lost - pinned_seconds_ - pinning_seconds);
    found.fix = offer_run(
        found, given_.is_python
                   ? "reuse a pinned buffer for data that is copied often (pin_memory=True in "
                     "PyTorch, cupyx.empty_pinned in CuPy)"
                   : "keep buffers that are copied often in a headrace::pinned_vector, and move "
                     "the others with headrace::copy");
  }

  call_group uploads_;
  call_group downloads_;
  double pinned_seconds_ = 0;
  double saved_by_staging_ = 0;
  std::uint64_t untouched_bytes_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> buffers_;  // the most copied, by address
};

}  // namespace

std::unique_ptr<detector> detect_pageable_copy(const analysis_input& given) {
  return std::make_unique<pageable_copy_detector>(given);
}

}  // namespace headrace::analysis
