#pragma once

// The process's staging memory: a ring for each context that copies.

#include <memory>

#include "transfer/ring.hpp"

namespace headrace::transfer {

/// Begins a ring for the next context on this device, unless the device has one. Making a context
/// takes far longer than this does.
void expect_context_on(CUdevice device);

/// The current context's, which may have no parts yet. Null where staging is of no use.
std::shared_ptr<ring> current_ring();

/// The driver will not pin for the current context, so it gets no ring again.
void give_up_current_ring();

/// Frees the staging memory of contexts that have been reset or destroyed.
void forget_dead_contexts() noexcept;

}  // namespace headrace::transfer
