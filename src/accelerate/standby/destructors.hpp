#pragma once

namespace headrace::accelerate {

/// The loader will run no destructor of the library that holds this address. It runs those of all
/// libraries in one go, so there is no other way to come after the rest and before that one's.
void skip_destructors_of(const void* address) noexcept;

}  // namespace headrace::accelerate
