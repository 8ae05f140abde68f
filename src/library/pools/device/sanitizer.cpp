#include "library/pools/device/sanitizer.hpp"

#if __has_include(<nvtx3/nvToolsExtMem.h>)

#include <nvtx3/nvToolsExtMem.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "driver/abi.hpp"

namespace headrace::library::sanitizer {
namespace {

struct annotations {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("headrace");
  std::mutex mutex;
  std::map<std::uint64_t, nvtxMemHeapHandle_t> heaps;  // by start; guarded by mutex

  static annotations& instance() {
    static auto* const shared = new annotations;  // outlives every static pool
    return *shared;
  }
};

template <class Description>
Description versioned() {
  Description description{};
  description.extCompatID = NVTX_EXT_COMPATID_MEM;
  description.structSize = sizeof description;
  return description;
}

}  // namespace

bool attached() {
  // Profilers listen to NVTX too, and should see the pool as it normally runs.
  const char* listener = std::getenv("NVTX_INJECTION64_PATH");
  return listener != nullptr && std::strstr(listener, "sanitizer") != nullptr;
}

void add_heap(const heap::range& memory) {
  if (!attached()) return;
  const nvtxMemVirtualRangeDesc_t range{memory.size, driver::pointer_to(memory.start)};
  auto heap = versioned<nvtxMemHeapDesc_t>();
  heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  heap.typeSpecificDescSize = sizeof range;
  heap.typeSpecificDesc = &range;
  annotations& all = annotations::instance();
  const std::lock_guard lock(all.mutex);
  all.heaps[memory.start] = nvtxMemHeapRegister(all.domain, &heap);
}

void remove_heap(std::uint64_t start) noexcept {
  if (!attached()) return;
  annotations& all = annotations::instance();
  const std::lock_guard lock(all.mutex);
  if (const auto heap = all.heaps.extract(start)) nvtxMemHeapUnregister(all.domain, heap.mapped());
}

void add_block(std::uint64_t start, std::size_t bytes) {
  const nvtxMemVirtualRangeDesc_t range{bytes, driver::pointer_to(start)};
  annotations& all = annotations::instance();
  const std::lock_guard lock(all.mutex);
  auto batch = versioned<nvtxMemRegionsRegisterBatch_t>();
  batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  batch.heap = std::prev(all.heaps.upper_bound(start))->second;
  batch.regionCount = 1;
  batch.regionDescElementSize = sizeof range;
  batch.regionDescElements = &range;
  nvtxMemRegionsRegister(all.domain, &batch);
}

void remove_block(std::uint64_t start) noexcept {
  const nvtxMemRegionRef_t region{driver::pointer_to(start)};
  auto batch = versioned<nvtxMemRegionsUnregisterBatch_t>();
  batch.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
  batch.refCount = 1;
  batch.refElementSize = sizeof region;
  batch.refElements = &region;
  nvtxMemRegionsUnregister(annotations::instance().domain, &batch);
}

}  // namespace headrace::library::sanitizer

#else

namespace headrace::library::sanitizer {

bool attached() { return false; }
void add_heap(const heap::range& /*memory*/) {}
void remove_heap(std::uint64_t /*start*/) noexcept {}
void add_block(std::uint64_t /*start*/, std::size_t /*bytes*/) {}
void remove_block(std::uint64_t /*start*/) noexcept {}

}  // namespace headrace::library::sanitizer

#endif
