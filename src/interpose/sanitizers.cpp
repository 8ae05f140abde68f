// A preloaded ThreadSanitizer starts at the first call that it intercepts, and our constructors run
// before its own. Some of its interceptors, such as the one behind every `thread_local`, crash if
// they are the first. The one for `malloc` does not.

#include <cstdlib>

namespace headrace::interpose {
namespace {

[[gnu::constructor(101)]] void start_preloaded_sanitizer() {
  void* volatile unused = std::malloc(1);
  std::free(unused);
}

}  // namespace
}  // namespace headrace::interpose
