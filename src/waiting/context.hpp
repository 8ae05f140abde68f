#pragma once

// The steps by which a waiting process gets its primary context.

#include "control/standby.hpp"

namespace headrace::waiting {

control::standby_obstacle load_driver();
control::standby_obstacle start_driver();
control::standby_obstacle make_context(int ordinal);

/// Whether the context may stay.
control::standby_obstacle check_gpu();

/// By all processes, at the last check.
int mebibytes_in_use();

/// Does nothing the second time.
void release_context();

}  // namespace headrace::waiting
