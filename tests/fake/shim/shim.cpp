// A libcuda.so.1 like that of WSL 2, which only forwards to a driver in another file.
//
// LOOK_UP_IN says when it finds the driver's functions: in its `constructor`, or under
// `pthread_once` in the `first_call` of any function, or in `init` (cuInit) alone. Until then its
// functions fail. FAKE_CUDA_BEHIND_SHIM names another driver to load.

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

enum class moment { constructor, first_call, init };
constexpr moment chosen = moment::LOOK_UP_IN;

constexpr int not_initialized = 3;
constexpr int not_found = 500;

// Every parameter of the driver's is an integer or a pointer, and none has more than eleven.
#define WORDS(type) \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k
using function = int (*)(WORDS(std::uintptr_t));

struct {
#define SYMBOL(name) function name;
#include "shim_symbols.inc"
#undef SYMBOL
} driver;

std::atomic<bool> loaded{false};

function find(void* library, const char* name) {
  void* found = dlsym(library, name);
  Dl_info where{};
  if (found != nullptr && dladdr(found, &where) != 0 &&
      std::strstr(where.dli_fname, "libheadrace_") != nullptr) {
    std::fprintf(stderr, "the shim was given a wrapper for %s\n", name);
    std::abort();
  }
  return reinterpret_cast<function>(found);
}

void load() {
  const char* other = std::getenv("FAKE_CUDA_BEHIND_SHIM");
  void* library = dlopen(other != nullptr ? other : DRIVER_PATH, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return;
  find(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuInit");  // nor for its own functions
#define SYMBOL(name) driver.name = find(library, #name);
#include "shim_symbols.inc"
#undef SYMBOL
  dlerror();
  loaded = true;
}

[[gnu::constructor]] void on_load() {
  if (chosen == moment::constructor) load();
}

int forward(const function& target, WORDS(std::uintptr_t)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (chosen == moment::first_call || (chosen == moment::init && &target == &driver.cuInit)) {
    pthread_once(&once, load);
  }
  if (!loaded) return not_initialized;
  return target != nullptr ? target(WORDS()) : not_found;
}

}  // namespace

#define SYMBOL(name)                                                          \
  extern "C" [[gnu::visibility("default")]] int name(WORDS(std::uintptr_t)) { \
    return forward(driver.name, WORDS());                                     \
  }
#include "shim_symbols.inc"
