// Note [PyTorch's exceptions]
//
// A pluggable allocator can report a failure only by throwing, and for a full GPU the type matters:
// programs catch `torch.OutOfMemoryError` to retry with less, and PyTorch catches it to pick a
// convolution that needs less workspace. Linking PyTorch would tie a wheel to one version of it, so
// the exception is put together as a compiler would do it, from symbols found at run time.
// `c10::OutOfMemoryError` adds nothing to `c10::Error`, so the base's constructor serves.
//
// The throw goes through PyTorch's C++ runtime and not the copy in this library: each runtime
// counts the exceptions in flight, and one that caught more than it threw would stay wrong.

#include "native/torch_errors.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>

#include "native/hooks.hpp"

namespace headrace::python {
namespace {

constinit std::atomic<void*> torch_library{nullptr};

template <class Type>
Type* torch_symbol(const char* name) {
  return reinterpret_cast<Type*>(dlsym(torch_library, name));
}

struct c10_source_location {
  const char* function;
  const char* file;
  std::uint32_t line;
};

constexpr std::size_t room_for_c10_error = 4096;  // it takes under 200 bytes in PyTorch 2.11

// The destructor is the first virtual function of a `std::exception`, whoever built it.
void destroy_c10_error(void* error) { static_cast<std::exception*>(error)->~exception(); }

}  // namespace

void throw_to_torch(const std::string& message) {
  const std::string text = "headrace: " + message;
  if (auto* raise = torch_symbol<void(const char*)>("_ZSt21__throw_runtime_errorPKc")) {
    raise(text.c_str());
  }
  throw std::runtime_error(text);
}

void throw_out_of_memory_to_torch(const std::string& message) {
  // Libraries that search for a batch size look for these first words.
  const std::string text = "CUDA out of memory. " + message;
  auto* allocate = torch_symbol<void*(std::size_t)>("__cxa_allocate_exception");
  auto* raise = torch_symbol<void(void*, void*, void (*)(void*))>("__cxa_throw");
  auto* type = torch_symbol<void>("_ZTIN3c1016OutOfMemoryErrorE");
  auto* construct = torch_symbol<void(void*, c10_source_location, std::string)>(
      "_ZN3c105ErrorC1ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
  if (allocate != nullptr && raise != nullptr && type != nullptr && construct != nullptr) {
    void* error = allocate(room_for_c10_error);
    construct(error, {"headrace_torch_allocate", "headrace", 0}, text);
    raise(error, type, destroy_c10_error);
  }
  throw_to_torch(text);
}

}  // namespace headrace::python

void headrace_torch_bind(void* library) noexcept { headrace::python::torch_library = library; }
