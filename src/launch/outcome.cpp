#include "launch/outcome.hpp"

#include <headrace/error.hpp>

#include "driver/api.hpp"

namespace headrace::launch {

int pass_on(const os::process_result& result) {
  if (result.signal != 0) os::die_by(result.signal);
  return result.exit_code;
}

std::string missing_driver_or_gpu() {
  try {
    driver::initialize();
    return "";
  } catch (const cuda_error& failure) {
    return failure.what();
  }
}

}  // namespace headrace::launch
