#pragma once

#include "import/input.hpp"

namespace headrace::import {

bool is_gzip(input& raw);

/// Undoes gzip if the input starts like it, and otherwise returns the input as it is.
input decompressed(input raw);

/// Drops a byte-order mark. Text that it marks as UTF-16, as PowerShell's `>` does, becomes UTF-8.
input as_utf8(input text);

}  // namespace headrace::import
