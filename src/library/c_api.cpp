// Visible, so that a shared library that links this one can pass the C API on.
#pragma GCC visibility push(default)
#include <headrace/headrace.h>
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <headrace/copy.hpp>
#include <headrace/pinned_pool.hpp>
#include <headrace/warm_up.hpp>

#include "driver/pointer.hpp"

struct headrace_device_pool : headrace::device_pool {
  using device_pool::device_pool;
};
struct headrace_pinned_pool : headrace::pinned_pool {
  using pinned_pool::pinned_pool;
};
struct headrace_warm_up {
  std::future<void> done;
};

namespace headrace::c_api {
namespace {

constinit thread_local std::array<char, 1024> last_error{};

headrace_status failed(headrace_status status, const std::exception& failure) {
  std::snprintf(last_error.data(), last_error.size(), "%s", failure.what());
  return status;
}

template <class Work>
headrace_status guarded(Work work) noexcept {
  try {
    work();
    return HEADRACE_OK;
  } catch (const out_of_memory& failure) {
    return failed(HEADRACE_OUT_OF_MEMORY, failure);
  } catch (const misuse_error& failure) {
    return failed(HEADRACE_MISUSE, failure);
  } catch (const cuda_error& failure) {
    return failed(HEADRACE_CUDA_ERROR, failure);
  } catch (const std::exception& failure) {
    return failed(HEADRACE_OTHER_ERROR, failure);
  }
}

/// Stores what `make` returns, or null if it fails.
template <class T, class Make>
headrace_status produce(T** result, Make make) noexcept {
  return guarded([&] {
    if (result == nullptr) throw misuse_error("null pointer for the result");
    *result = nullptr;
    *result = make();
  });
}

/// How much of a structure both the caller and this version know.
template <class Struct>
std::size_t shared_size(const Struct* theirs) {
  if (theirs == nullptr || theirs->struct_size < sizeof theirs->struct_size) {
    throw misuse_error("a structure is null, or its struct_size is not set");
  }
  return std::min(theirs->struct_size, sizeof(Struct));
}

template <class Options>
Options read_options(const Options* theirs) {
  Options ours{};
  if (theirs != nullptr) std::memcpy(&ours, theirs, shared_size(theirs));
  return ours;
}

template <class Statistics>
void write_statistics(const Statistics& now, headrace_pool_statistics* theirs) {
  headrace_pool_statistics ours{.struct_size = shared_size(theirs),
                                .live_blocks = now.live_blocks,
                                .live_bytes = now.live_bytes,
                                .pending_bytes = now.pending_bytes,
                                .free_bytes = now.free_bytes,
                                .reserved_bytes = now.reserved_bytes,
                                .peak_reserved_bytes = now.peak_reserved_bytes,
                                .limit_bytes = now.limit_bytes,
                                .growths = now.growths};
  if constexpr (std::is_same_v<Statistics, device_pool_statistics>) {
    ours.graph_bytes = now.graph_bytes;
    ours.transfers = now.transfers;
    ours.remaps = now.remaps;
  }
  std::memcpy(theirs, &ours, ours.struct_size);
}

device_pool_options convert(const headrace_device_pool_options& options, int device) {
  if (options.backing < HEADRACE_BACKING_AUTOMATIC || options.backing > HEADRACE_BACKING_PLAIN) {
    throw misuse_error("device_pool: unknown backing " + std::to_string(options.backing));
  }
  if (options.peer_devices == nullptr && options.peer_device_count != 0) {
    throw misuse_error("device_pool: null list of peer devices");
  }
  return {.device = device,
          .limit_bytes = options.limit_bytes,
          .backing = static_cast<pool_backing>(options.backing),
          .max_mapping_bytes = options.max_mapping_bytes,
          .peer_devices = {options.peer_devices, options.peer_devices + options.peer_device_count},
          .share_before_growing = options.share_only_when_full == 0};
}

device_pool& or_default(headrace_device_pool* pool, const void* block = nullptr) {
  if (pool != nullptr) return *pool;
  const auto info = block != nullptr ? driver::describe_pointer(block) : driver::pointer_info{};
  return default_device_pool(info.kind == driver::memory_kind::device ? info.device
                                                                      : current_device);
}

pinned_pool& or_default(headrace_pinned_pool* pool, const void* block = nullptr) {
  if (pool != nullptr) return *pool;
  return block != nullptr ? detail::default_pinned_pool_of(block) : default_pinned_pool();
}

}  // namespace
}  // namespace headrace::c_api

namespace c_api = headrace::c_api;

const char* headrace_last_error() { return c_api::last_error.data(); }

headrace_status headrace_device_pool_create(headrace_device_pool** pool, int device,
                                            const headrace_device_pool_options* options) {
  return c_api::produce(pool, [&] {
    return new headrace_device_pool(c_api::convert(c_api::read_options(options), device));
  });
}

void headrace_device_pool_destroy(headrace_device_pool* pool) { delete pool; }

headrace_status headrace_device_allocate(headrace_device_pool* pool, void** block, size_t bytes,
                                         CUstream stream) {
  return c_api::produce(block, [&] {
    return (pool != nullptr ? *pool : headrace::detail::default_pool_for(stream))
        .allocate(bytes, stream);
  });
}

headrace_status headrace_device_deallocate(headrace_device_pool* pool, void* block,
                                           CUstream stream) {
  return c_api::guarded([&] { c_api::or_default(pool, block).deallocate(block, stream); });
}

headrace_status headrace_device_deallocate_on_own_stream(headrace_device_pool* pool, void* block) {
  return c_api::guarded([&] { c_api::or_default(pool, block).deallocate(block); });
}

headrace_status headrace_device_mark_used(headrace_device_pool* pool, const void* block,
                                          CUstream stream) {
  return c_api::guarded([&] { c_api::or_default(pool, block).mark_used(block, stream); });
}

headrace_status headrace_device_pool_reserve(headrace_device_pool* pool, size_t bytes) {
  return c_api::guarded([&] { c_api::or_default(pool).reserve(bytes); });
}

headrace_status headrace_device_pool_trim(headrace_device_pool* pool, size_t keep_bytes) {
  return c_api::guarded([&] { c_api::or_default(pool).trim(keep_bytes); });
}

headrace_status headrace_device_pool_statistics(headrace_device_pool* pool,
                                                headrace_pool_statistics* statistics) {
  return c_api::guarded(
      [&] { c_api::write_statistics(c_api::or_default(pool).statistics(), statistics); });
}

headrace_status headrace_pinned_pool_create(headrace_pinned_pool** pool, int device,
                                            const headrace_pinned_pool_options* options) {
  return c_api::produce(pool, [&] {
    return new headrace_pinned_pool(
        {.device = device, .limit_bytes = c_api::read_options(options).limit_bytes});
  });
}

void headrace_pinned_pool_destroy(headrace_pinned_pool* pool) { delete pool; }

headrace_status headrace_pinned_allocate(headrace_pinned_pool* pool, void** block, size_t bytes) {
  return c_api::produce(block, [&] { return c_api::or_default(pool).allocate(bytes); });
}

headrace_status headrace_pinned_deallocate(headrace_pinned_pool* pool, void* block) {
  return c_api::guarded([&] { c_api::or_default(pool, block).deallocate(block); });
}

headrace_status headrace_pinned_deallocate_on(headrace_pinned_pool* pool, void* block,
                                              CUstream stream) {
  return c_api::guarded([&] { c_api::or_default(pool, block).deallocate(block, stream); });
}

headrace_status headrace_pinned_pool_reserve(headrace_pinned_pool* pool, size_t bytes) {
  return c_api::guarded([&] { c_api::or_default(pool).reserve(bytes); });
}

headrace_status headrace_pinned_pool_trim(headrace_pinned_pool* pool, size_t keep_bytes) {
  return c_api::guarded([&] { c_api::or_default(pool).trim(keep_bytes); });
}

headrace_status headrace_pinned_pool_statistics(headrace_pinned_pool* pool,
                                                headrace_pool_statistics* statistics) {
  return c_api::guarded(
      [&] { c_api::write_statistics(c_api::or_default(pool).statistics(), statistics); });
}

headrace_status headrace_copy(const void* from, void* to, size_t bytes, CUstream stream) {
  return c_api::guarded([&] { headrace::copy_bytes(from, to, bytes, stream); });
}

headrace_status headrace_copy_batch(const headrace_copy_request* requests, size_t count,
                                    CUstream stream) {
  return c_api::guarded([&] {
    std::vector<headrace::copy_request> converted;
    converted.reserve(requests != nullptr ? count : 0);
    for (size_t i = 0; requests != nullptr && i < count; ++i) {
      converted.push_back({requests[i].from, requests[i].to, requests[i].bytes});
    }
    headrace::copy_batch(converted.data(), count, stream);
  });
}

headrace_status headrace_warm_up_start(headrace_warm_up** started, int device) {
  return c_api::produce(
      started, [&] { return new headrace_warm_up{headrace::warm_up({.device = device})}; });
}

headrace_status headrace_warm_up_finish(headrace_warm_up* started) {
  const std::unique_ptr<headrace_warm_up> owned(started);
  return c_api::guarded([&] {
    if (owned != nullptr) owned->done.get();
  });
}
