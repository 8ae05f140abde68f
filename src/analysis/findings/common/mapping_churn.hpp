#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>

#include "analysis/findings/common/call_group.hpp"
#include "analysis/timing/step.hpp"

namespace headrace::analysis {

/// Churn through the virtual-memory calls, where a block takes five of them: create, map, set
/// access, unmap and release. Only the first and the last say which block they are about, so the
/// time of all five is shared among the blocks evenly.
class mapping_churn {
 public:
  explicit mapping_churn(call_group empty) : repeats_(std::move(empty)) {}

  void see(const step& current);

  /// Creations of a size that had been released before. Each counts as one second.
  [[nodiscard]] const call_group& repeats() const { return repeats_; }
  [[nodiscard]] double seconds_lost() const;

 private:
  call_group repeats_;
  std::uint64_t created_ = 0;
  double seconds_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> bytes_by_handle_;
  std::unordered_map<std::uint64_t, std::uint64_t> released_by_size_;
};

}  // namespace headrace::analysis
