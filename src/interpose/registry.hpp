#pragma once

// Note [A driver behind a shim]
//
// Under WSL 2, libcuda.so.1 is a shim. It loads the driver from another file and finds each
// function there with `dlsym`, in its constructor or under `pthread_once`. A call into the shim at
// that moment fails or never returns. So our `dlsym` asks only the loader, and the first wrapped
// call is what asks the driver. The driver's own look-ups get the loader's answer: a wrapper in the
// shim's table would see each call twice.

#include "interpose/hook.hpp"

namespace headrace::interpose {

/// Fills in each hook's `exported`, if the program has loaded the driver, and says whether it has.
/// Calls no function of the driver's.
bool find_exports() noexcept;

/// Whether `code` is in the driver or in a shim for it.
bool is_in_driver(const void* code) noexcept;

/// The hook that exports `symbol`, or null.
const hook* hook_for_symbol(const char* symbol) noexcept;

/// The wrapper for the `function` that the driver returned for `name`, or else `function` itself.
void* wrapper_for(const char* name, void* function) noexcept;

}  // namespace headrace::interpose
