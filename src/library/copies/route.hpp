#pragma once

#include <headrace/copy.hpp>

#include "driver/pointer.hpp"

namespace headrace::library {

/// Throws `misuse_error`, naming `who`, for a null pointer or an impossible size.
void require_valid(const copy_request& request, const char* who);

/// The context that a copy between these two runs in.
CUcontext context_for_copy(CUstream stream, const driver::pointer_info& from,
                           const driver::pointer_info& to);

}  // namespace headrace::library
