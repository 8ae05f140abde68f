#include "accelerate/exit_order.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>

#include "accelerate/standby/early_finish.hpp"
#include "os/loader.hpp"

namespace headrace::accelerate {
namespace {

struct exit_handler {
  void (*function)(void*) = nullptr;
  void* argument = nullptr;
  void* library = nullptr;
  std::atomic<start_step> awaited{start_step::none};  // set last, and cleared when it is renewed
  std::atomic<bool> has_run{false};
};

// The driver registers about a dozen. Any that do not fit keep their early place.
constinit std::array<exit_handler, 128> noted_handlers;
constinit std::size_t noted_count = 0;  // the warming thread's own
constinit std::atomic<bool> any_thread_notes{false};
constinit thread_local start_step step_of_this_thread = start_step::none;

int register_with_c_library(void (*function)(void*), void* argument, void* library) {
  static constinit std::atomic<void*> next{nullptr};
  if (next == nullptr) next = os::loader_dlsym()(RTLD_NEXT, "__cxa_atexit");
  return reinterpret_cast<decltype(&register_with_c_library)>(next.load())(function, argument,
                                                                           library);
}

void run_once(void* noted) {
  auto& handler = *static_cast<exit_handler*>(noted);
  if (!handler.has_run.exchange(true)) handler.function(handler.argument);
}

}  // namespace

void note_exit_handlers_as(start_step step) {
  step_of_this_thread = step;
  any_thread_notes = true;
}

void renew_exit_handlers(start_step step) {
  if (!any_thread_notes) return;
  for (exit_handler& handler : noted_handlers) {
    if (start_step awaited = step;
        handler.awaited.compare_exchange_strong(awaited, start_step::none)) {
      register_with_c_library(run_once, &handler, handler.library);
    }
  }
}

int register_exit_handler(void (*function)(void*), void* argument, void* library) noexcept {
  if (is_left_out_at_exit(library != nullptr ? library : reinterpret_cast<void*>(function)))
    return 0;
  if (!any_thread_notes || step_of_this_thread == start_step::none ||
      noted_count == noted_handlers.size()) {
    return register_with_c_library(function, argument, library);
  }
  exit_handler& handler = noted_handlers[noted_count++];
  handler.function = function;
  handler.argument = argument;
  handler.library = library;
  const int result = register_with_c_library(run_once, &handler, library);
  if (result == 0) handler.awaited = step_of_this_thread;
  return result;
}

}  // namespace headrace::accelerate
