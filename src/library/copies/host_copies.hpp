#pragma once

#include <headrace/copy.hpp>
#include <span>

namespace headrace::library {

/// `memcpy` for each request, shared out over the workers if there is enough to do. Each request
/// should be small beside their total.
void copy_on_host(std::span<const copy_request> requests);

}  // namespace headrace::library
