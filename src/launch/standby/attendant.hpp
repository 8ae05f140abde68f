#pragma once

#include <chrono>

#include "launch/standby/places.hpp"
#include "os/process.hpp"

namespace headrace::launch {

/// A run that is to be started ahead.
struct next_run {
  program_image program;
  place_record record;          ///< with its program and identity
  os::process_options process;  ///< which preloads libheadrace_standby.so
  std::chrono::seconds idle;
};

/// Starts an attendant, which starts the run and stays its parent. The context is made once the
/// returned descriptor is closed, so that it costs the present run nothing. See Note [Standby].
os::file_descriptor start_ahead(const standby_folder& folder, const next_run& next);

}  // namespace headrace::launch
