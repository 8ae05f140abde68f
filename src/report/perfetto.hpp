#pragma once

#include <ostream>

#include "analysis/job/job.hpp"
#include "trace/recording.hpp"

namespace headrace::report {

/// Streams processes out in the Trace Event format, the JSON that the Perfetto UI opens.
class perfetto_writer {
 public:
  explicit perfetto_writer(std::ostream& out);

  void add(const trace::recording& recorded, const analysis::process& analysed);
  void finish();

 private:
  std::ostream& out_;
  int processes_ = 0;
};

}  // namespace headrace::report
