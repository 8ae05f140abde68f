#pragma once

#include <memory>
#include <span>
#include <vector>

#include "library/handles.hpp"

namespace headrace::library {

/// A point in some of the GPU's work. Use it in relaxed capture mode.
class fence {
 public:
  enum class blocking { forbidden, allowed };

  /// After the work now on `stream`, which is not being captured.
  static std::shared_ptr<fence> after(CUstream stream);

  /// After all work now in `contexts`, on destroyed streams too. Null if a capture is known to be
  /// open in one of them, since this would invalidate it. Drivers before CUDA 12.5 can do this
  /// only by waiting; with `blocking::forbidden` they give null.
  static std::shared_ptr<fence> after(std::span<const CUcontext> contexts, blocking mode);

  /// Whether `after` would give a fence.
  static bool possible(CUcontext context, blocking mode);

  [[nodiscard]] bool passed();

  /// Gives an idle GPU the few microseconds that it needs to pass a new fence.
  bool passes_soon();

  void wait();

  /// Later work on `stream` waits for the fence; the host does not.
  void hold_back(CUstream stream) const;

 private:
  std::vector<unique_event> events_;  ///< those not yet seen to be complete
};

}  // namespace headrace::library
