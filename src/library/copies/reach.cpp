#include "library/copies/reach.hpp"

#include "driver/device.hpp"
#include "library/context.hpp"
#include "library/pools/fence.hpp"
#include "os/units.hpp"

namespace headrace::library {
namespace {

// The driver reserves its addresses in aligned runs far larger than this, so a window with pageable
// memory in it holds no device memory. It may hold a range that the program has registered, but
// reading that early, as if it were pageable, changes nothing once the stream has no work left.
constexpr std::size_t window_bytes = 64 * kib;
constexpr std::size_t window_count = 4096;

// For fewer copies, finding out whether the stream is idle costs more than it saves.
constexpr std::size_t fewest_copies_for_windows = 256;

}  // namespace

reach_finder::reach_finder(CUcontext context, CUstream stream, std::size_t copies)
    : context_(context),
      device_(device_of(context)),
      pinned_is_direct_(
          driver::current_device_has(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)) {
  // `cuStreamQuery` would overlook the work that a stream waits for through the legacy stream.
  if (copies >= fewest_copies_for_windows && fence::after(stream)->passes_soon()) {
    host_windows_.assign(window_count, ~CUdeviceptr{0});
  }
}

reach reach_finder::of(const void* pointer, std::size_t bytes) {
  const CUdeviceptr address = driver::address_of(pointer);
  for (const driver::pointer_info& known : direct_) {
    if (known.holds(address, bytes)) return reach::direct;
  }
  if (is_pageable(address)) return reach::pageable;
  const driver::pointer_info info = driver::describe_pointer(address);
  if (!is_direct(info) || !info.holds(address, bytes)) return reach::unsuitable;
  direct_[next_direct_++ % direct_.size()] = info;
  return reach::direct;
}

bool reach_finder::is_pageable(CUdeviceptr address) {
  const CUdeviceptr window = address / window_bytes;
  CUdeviceptr* remembered = host_windows_.empty() ? nullptr : &host_windows_[window % window_count];
  if (remembered != nullptr && *remembered == window) return true;

  CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  driver::check(driver::cu().cuPointerGetAttributes(1, &wanted, &answer, address),
                "finding what kind of memory a copy uses");
  if (type == 0 && remembered != nullptr) *remembered = window;
  return type == 0;
}

bool reach_finder::is_direct(const driver::pointer_info& info) const {
  const bool ours = info.context != nullptr ? info.context == context_ : info.device == device_;
  return ours && (info.kind == driver::memory_kind::device ||
                  (info.kind == driver::memory_kind::pinned && pinned_is_direct_));
}

}  // namespace headrace::library
