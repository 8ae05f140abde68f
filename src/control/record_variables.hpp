#pragma once

// The variables that steer the preloaded recorder. `record` sets them from its flags.

namespace headrace::control::record_variable {

/// A file, or a folder for a trace per process.
inline constexpr const char* output = "HEADRACE_OUTPUT";
/// The path of the CUPTI library, or "off".
inline constexpr const char* cupti = "HEADRACE_CUPTI";
inline constexpr const char* no_stacks = "HEADRACE_NO_STACKS";
/// Internal: a file to which each process adds the path of its trace, ended by a NUL.
inline constexpr const char* trace_list = "HEADRACE_TRACE_LIST";

}  // namespace headrace::control::record_variable
