#include "driver/device.hpp"
#include "driver/scopes.hpp"
#include "library/capture.hpp"
#include "library/context.hpp"
#include "library/copies/route.hpp"
#include "library/handles.hpp"
#include "library/misuse.hpp"
#include "transfer/engine.hpp"

namespace headrace {

using driver::memory_kind;

void library::require_valid(const copy_request& request, const char* who) {
  library::require_addressable(who, request.bytes);
  if (request.bytes != 0 && (request.from == nullptr || request.to == nullptr)) {
    throw misuse_error(std::string(who) + ": null " +
                       (request.from == nullptr ? "source" : "destination"));
  }
}

CUcontext library::context_for_copy(CUstream stream, const driver::pointer_info& from,
                                    const driver::pointer_info& to) {
  if (!library::is_default_stream(stream)) return library::context_of(stream);
  // Between two devices it is the source's, whose earlier work made the data.
  const driver::pointer_info& side = from.kind == memory_kind::device ? from : to;
  return library::context_for(side.kind == memory_kind::device ? side.device : current_device);
}

void copy_bytes(const void* from, void* to, std::size_t bytes, stream_ref stream) {
  using driver::address_of;
  if (bytes == 0) return;
  library::require_valid({from, to, bytes}, "copy");
  const driver::pointer_info source = driver::describe_pointer(from);
  const driver::pointer_info target = driver::describe_pointer(to);
  const driver::context_scope scope(library::context_for_copy(stream.get(), source, target));

  const bool reads_pageable = source.kind == memory_kind::pageable;
  const bool writes_pageable = target.kind == memory_kind::pageable;
  const auto by_driver = [&] {
    return driver::cu().cuMemcpyAsync(address_of(to), address_of(from), bytes, stream.get());
  };
  transfer::copy_outcome outcome;
  if (reads_pageable != writes_pageable &&
      (reads_pageable ? target : source).kind == memory_kind::device &&
      bytes >= transfer::smallest_staged_copy) {
    const auto work = reads_pageable ? transfer::copy_job::upload(address_of(to), from, bytes)
                                     : transfer::copy_job::download(to, address_of(from), bytes);
    outcome =
        transfer::offer_copy(work, stream.get(), {.asynchronous = true, .by_driver = by_driver});
    if (outcome.staged()) return;
  }
  driver::check(outcome.result ? *outcome.result : by_driver(), "copying");

  // The driver is done with an upload's source by now, unless the device reads it in place. It
  // promises nothing of the kind for other copies.
  const bool may_be_in_use =
      writes_pageable ||
      (reads_pageable && (target.kind != memory_kind::device ||
                          driver::current_device_has(
                              CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)));
  if (may_be_in_use && !library::is_capturing(stream.get())) library::wait_for(stream.get());
}

}  // namespace headrace
