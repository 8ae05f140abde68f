// Allocations and frees of every kind.

#include <tuple>
#include <type_traits>

#include "driver/pointer.hpp"
#include "driver/scopes.hpp"
#include "interpose/hook.hpp"
#include "record/copies.hpp"
#include "record/cupti/gpu_activity.hpp"
#include "record/managed_blocks.hpp"
#include "record/pools.hpp"
#include "record/recorded_call.hpp"
#include "record/session.hpp"

namespace headrace::record {

using trace::event_kind;
using trace::memory_kind;

template <class Handle>
std::uint64_t address_in(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return handle;
  }
}

template <class Real, class Handle, class... Arguments>
CUresult run_allocation(recorded_call& call, memory_kind memory, std::uint64_t bytes,
                        const Real& real, Handle* made, Arguments... arguments) {
  call.take_stack();
  call.what.memory = memory;
  call.what.bytes = bytes;
  const CUresult result = call.run(real, made, arguments...);
  if (call.succeeded() && made != nullptr) call.what.address = address_in(*made);
  return result;
}

template <class Real, class Handle, class... Arguments>
CUresult run_release(recorded_call& call, memory_kind memory, const Real& real, Handle freed,
                     Arguments... arguments) {
  call.take_stack();
  call.what.memory = memory;
  call.what.address = address_in(freed);
  if (call.what.address == 0) call.what.flags |= trace::flag::null_pointer;
  if (call && call.what.kind != event_kind::pool_release && !traces_gpu_activity()) {
    // The driver waits before it frees a whole block of this context, and in no other case.
    const driver::pointer_info block = driver::describe_pointer(call.what.address);
    if (block.context != nullptr && block.start == call.what.address &&
        block.context == driver::current_context()) {
      call.wait_for_context_first();
    }
  }
  return call.run(real, freed, arguments...);
}

template <memory_kind Memory>
constexpr auto on_allocate = [](const auto& real, auto* made, std::size_t bytes) {
  recorded_call call(real.name, event_kind::allocate);
  return run_allocation(call, Memory, bytes, real, made, bytes);
};

constexpr auto on_allocate_pitched = [](const auto& real, CUdeviceptr* made, std::size_t* pitch,
                                        std::size_t width, std::size_t rows, unsigned element) {
  recorded_call call(real.name, event_kind::allocate);
  const CUresult result =
      run_allocation(call, memory_kind::device, 0, real, made, pitch, width, rows, element);
  if (call.succeeded()) call.what.bytes = *pitch * rows;
  return result;
};

constexpr auto on_allocate_pinned = [](const auto& real, void** made, std::size_t bytes,
                                       unsigned flags) {
  recorded_call call(real.name, event_kind::allocate);
  if ((flags & CU_MEMHOSTALLOC_WRITECOMBINED) != 0) call.what.flags |= trace::flag::special;
  return run_allocation(call, memory_kind::pinned, bytes, real, made, bytes, flags);
};

constexpr auto on_allocate_managed = [](const auto& real, CUdeviceptr* made, std::size_t bytes,
                                        unsigned flags) {
  recorded_call call(real.name, event_kind::allocate);
  if (call) start_fault_tracing();
  const bool global = flags == CU_MEM_ATTACH_GLOBAL;
  if (!global) call.what.flags |= trace::flag::special;
  const CUresult result =
      run_allocation(call, memory_kind::managed, bytes, real, made, bytes, flags);
  if (call.succeeded()) note_managed_block(call.what.address, bytes, global);
  return result;
};

template <memory_kind Memory>
constexpr auto on_release = [](const auto& real, auto freed) {
  recorded_call call(real.name, event_kind::release);
  if (call) forget_managed_block(address_in(freed));
  return run_release(call, Memory, real, freed);
};

constexpr auto on_register = [](const auto& real, void* start, std::size_t bytes, unsigned flags) {
  recorded_call call(real.name, event_kind::host_register);
  call.take_stack();
  call.what.memory = memory_kind::pinned;
  call.what.address = address_in(start);
  call.what.bytes = bytes;
  if (has_no_pages(call.what.address, bytes)) call.what.flags |= trace::flag::untouched;
  return call.run(real, start, bytes, flags);
};

constexpr auto on_unregister = [](const auto& real, void* start) {
  recorded_call call(real.name, event_kind::host_unregister);
  return run_release(call, memory_kind::pinned, real, start);
};

constexpr auto on_pool_allocate = [](const auto& real, CUdeviceptr* made, std::size_t bytes,
                                     CUstream stream) {
  recorded_call call(real.name, event_kind::pool_allocate);
  call.set_stream(real.stream(stream));
  const CUresult result =
      run_allocation(call, memory_kind::device, bytes, real, made, bytes, stream);
  if (call.succeeded()) note_pool_use(nullptr);
  return result;
};

constexpr auto on_allocate_from_pool = [](const auto& real, CUdeviceptr* made, std::size_t bytes,
                                          CUmemoryPool pool, CUstream stream) {
  recorded_call call(real.name, event_kind::pool_allocate);
  call.set_stream(real.stream(stream));
  const CUresult result =
      run_allocation(call, memory_kind::device, bytes, real, made, bytes, pool, stream);
  if (call.succeeded()) note_pool_use(pool);
  return result;
};

constexpr auto on_pool_release = [](const auto& real, CUdeviceptr freed, CUstream stream) {
  recorded_call call(real.name, event_kind::pool_release);
  call.set_stream(real.stream(stream));
  return run_release(call, memory_kind::device, real, freed, stream);
};

constexpr auto on_pool_attribute = [](const auto& real, CUmemoryPool pool,
                                      CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return real(pool, attribute, value);
  recorded_call call(real.name, event_kind::pool_threshold);
  const CUresult result = call.run(real, pool, attribute, value);
  if (call.succeeded()) call.what.bytes = *static_cast<const cuuint64_t*>(value);
  return result;
};

constexpr auto on_pool_destroy = [](const auto& real, CUmemoryPool pool) {
  recorded_call call(real.name, event_kind::other_call);
  if (call) forget_pool(pool);
  return call.run(real, pool);
};

// The device and the flags come between the size and the stream, and vary by version.
constexpr auto on_prefetch = [](const auto& real, CUdeviceptr start, std::size_t bytes,
                                auto... rest) {
  recorded_call call(real.name, event_kind::prefetch);
  if (call) start_fault_tracing();
  call.set_stream(real.stream(std::get<sizeof...(rest) - 1>(std::tuple(rest...))));
  call.what.memory = memory_kind::managed;
  call.what.address = start;
  call.what.bytes = bytes;
  return call.run(real, start, bytes, rest...);
};

constexpr auto on_attach = [](const auto& real, CUstream stream, CUdeviceptr start,
                              std::size_t bytes, unsigned flags) {
  recorded_call call(real.name, event_kind::other_call);
  const CUresult result = call.run(real, stream, start, bytes, flags);
  if (call.succeeded()) note_managed_attachment(start, flags == CU_MEM_ATTACH_GLOBAL);
  return result;
};

constexpr auto on_export = [](const auto& real, CUipcMemHandle* handle, CUdeviceptr start) {
  session::get().write_fact(trace::fact::shared_memory);
  return real(handle, start);
};

// Arrays and virtual memory are timed, but are no blocks that a cache or a pool could serve.
constexpr auto on_other_device_memory = [](const auto& real, auto... arguments) {
  recorded_call call(real.name, event_kind::other_call);
  call.take_stack();
  call.what.memory = memory_kind::device;
  return call.run(real, arguments...);
};

// A handle stands for the address, which such a block does not have.
constexpr auto on_create_handle = [](const auto& real, CUmemGenericAllocationHandle* made,
                                     std::size_t bytes, auto... rest) {
  recorded_call call(real.name, event_kind::other_call);
  return run_allocation(call, memory_kind::device, bytes, real, made, bytes, rest...);
};

constexpr auto on_release_handle = [](const auto& real, CUmemGenericAllocationHandle handle) {
  recorded_call call(real.name, event_kind::other_call);
  call.what.memory = memory_kind::device;
  call.what.address = handle;
  return call.run(real, handle);
};

// From then on `run` would keep no block, which a prediction must know.
constexpr auto on_peer_access = [](const auto& real, CUcontext peer, unsigned flags) {
  return recorded_call(real.name, event_kind::other_call).run(real, peer, flags);
};

HEADRACE_HOOK(cuCtxEnablePeerAccess, on_peer_access)
HEADRACE_HOOK(cuMemAlloc_v2, on_allocate<memory_kind::device>)
HEADRACE_HOOK(cuMemAllocPitch_v2, on_allocate_pitched)
HEADRACE_HOOK(cuMemAllocManaged, on_allocate_managed)
HEADRACE_HOOK(cuMemFree_v2, on_release<memory_kind::unknown>)
HEADRACE_HOOK(cuMemAllocHost_v2, on_allocate<memory_kind::pinned>)
HEADRACE_HOOK(cuMemHostAlloc, on_allocate_pinned)
HEADRACE_HOOK(cuMemFreeHost, on_release<memory_kind::pinned>)
HEADRACE_HOOK(cuMemHostRegister_v2, on_register)
HEADRACE_HOOK(cuMemHostUnregister, on_unregister)
HEADRACE_HOOK(cuIpcGetMemHandle, on_export)

HEADRACE_HOOK(cuMemAllocAsync, on_pool_allocate)
HEADRACE_HOOK(cuMemAllocFromPoolAsync, on_allocate_from_pool)
HEADRACE_HOOK(cuMemFreeAsync, on_pool_release)
HEADRACE_HOOK(cuMemPoolSetAttribute, on_pool_attribute)
HEADRACE_HOOK(cuMemPoolDestroy, on_pool_destroy)

HEADRACE_HOOK(cuMemPrefetchAsync, on_prefetch)
HEADRACE_HOOK(cuMemPrefetchAsync_v2, on_prefetch)
HEADRACE_HOOK(cuStreamAttachMemAsync, on_attach)

HEADRACE_HOOK(cuArrayCreate_v2, on_other_device_memory)
HEADRACE_HOOK(cuArray3DCreate_v2, on_other_device_memory)
HEADRACE_HOOK(cuArrayDestroy, on_other_device_memory)
HEADRACE_HOOK(cuMipmappedArrayCreate, on_other_device_memory)
HEADRACE_HOOK(cuMipmappedArrayDestroy, on_other_device_memory)
HEADRACE_HOOK(cuMemCreate, on_create_handle)
HEADRACE_HOOK(cuMemMap, on_other_device_memory)
HEADRACE_HOOK(cuMemSetAccess, on_other_device_memory)
HEADRACE_HOOK(cuMemUnmap, on_other_device_memory)
HEADRACE_HOOK(cuMemRelease, on_release_handle)

}  // namespace headrace::record
