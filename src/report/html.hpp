#pragma once

#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "analysis/job/job.hpp"
#include "report/diff.hpp"
#include "trace/recording.hpp"

namespace headrace::report {

/// Keeps the events of the few processes that lose most, for a page to draw their timelines.
class timeline_keeper {
 public:
  void offer(trace::recording recorded, const analysis::process& analysed);

  [[nodiscard]] std::size_t size() const { return kept_.size(); }
  /// Null if the process has no events, or lost too little.
  [[nodiscard]] const trace::recording* find(const analysis::process& analysed) const;

 private:
  struct kept {
    std::size_t serial;
    double seconds_lost;
    trace::recording recorded;
  };
  std::vector<kept> kept_;
};

void write_page(std::ostream& out, std::span<const analysis::job> jobs,
                const timeline_keeper& timelines, std::span<const std::string> command = {});

void write_page(std::ostream& out, const diff& compared, const timeline_keeper& timelines);

}  // namespace headrace::report
