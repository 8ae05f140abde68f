#pragma once

#include <cupti.h>

#include <optional>

#include "trace/event.hpp"

namespace headrace::record {

/// One of CUPTI's records as an event on CUPTI's clock; nothing if it is of no use. Work that CUPTI
/// could not time, or that was still running, has a `start_ns` or an `end_ns` of 0.
std::optional<trace::event> event_from(const CUpti_Activity& record);

}  // namespace headrace::record
