#pragma once

namespace headrace::os {

using dlsym_function = void* (*)(void* handle, const char* name);

/// The C library's own `dlsym`, whatever has been preloaded over it.
dlsym_function loader_dlsym() noexcept;

/// The path under which the library that holds `address` was loaded. It is empty for the program
/// itself and for an address in no file, and lasts as long as the library.
const char* file_holding(const void* address) noexcept;

/// Maps every page of the program or library that holds this function, which is quicker than
/// faulting them in one by one at a moment that counts.
void page_in_own_code() noexcept;

}  // namespace headrace::os
