#include <headrace/device_pool.hpp>
#include <headrace/pinned_pool.hpp>
#include <headrace/warm_up.hpp>

#include "driver/scopes.hpp"
#include "library/context.hpp"
#include "transfer/engine.hpp"

namespace headrace {

std::future<void> warm_up(const warm_up_options& options) {
  return std::async(std::launch::async, [options] {
    const driver::context_scope scope(library::context_for(options.device));
    const driver::relaxed_capture_scope relaxed;
    if (options.copy_engine) transfer::prepare_engine();
    if (options.device_bytes != 0) default_device_pool().reserve(options.device_bytes);
    if (options.pinned_bytes != 0) default_pinned_pool().reserve(options.pinned_bytes);
  });
}

}  // namespace headrace
