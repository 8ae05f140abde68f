#include <headrace/memory_error.hpp>
#include "text/notice.hpp"

namespace headrace::detail {

void print_current_exception() noexcept {
  try {
    throw;
  } catch (const cuda_error& failure) {
    // Static objects are destroyed after the driver has shut down and taken the memory back.
    constexpr int deinitialized = 4;
    if (failure.code() != deinitialized) text::verbatim_notice(failure.what());
  } catch (const std::exception& failure) {
    text::verbatim_notice(failure.what());
  } catch (...) {
    text::verbatim_notice("unknown exception");
  }
}

}  // namespace headrace::detail
