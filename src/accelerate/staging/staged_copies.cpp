#include "accelerate/staging/staged_copies.hpp"

#include "accelerate/activity.hpp"
#include "accelerate/contexts.hpp"
#include "accelerate/counting.hpp"
#include "accelerate/launch_hold.hpp"
#include "accelerate/settings.hpp"
#include "driver/captures.hpp"
#include "driver/pointer.hpp"
#include "driver/scopes.hpp"
#include "os/threads.hpp"

namespace headrace::accelerate {
namespace {

using transfer::copy_job;
using transfer::direction;

// No real copy comes near this, and below it the sums and products here cannot overflow.
constexpr std::size_t largest_dimension = std::size_t{1} << 30;

bool is_on_device(CUdeviceptr address) {
  return driver::describe_pointer(address).kind == driver::memory_kind::device;
}

bool in_one_block(CUdeviceptr base, CUdeviceptr address) {
  return base == address ||
         driver::describe_pointer(base).start == driver::describe_pointer(address).start;
}

bool allows(CUmemorytype stated, CUmemorytype needed) {
  return stated == needed || stated == CU_MEMORYTYPE_UNIFIED;
}

// A volume whose rows are evenly spaced comes here as one tall plane.
template <class Copy>
std::optional<CUresult> stage_rows(const Copy& copy, std::size_t rows, std::size_t first_source_row,
                                   std::size_t first_destination_row, const copy_order& order) {
  for (const std::size_t value :
       {copy.srcXInBytes, copy.dstXInBytes, copy.srcPitch, copy.dstPitch, copy.WidthInBytes, rows,
        first_source_row, first_destination_row}) {
    if (value > largest_dimension) return std::nullopt;
  }
  if (copy.WidthInBytes * rows < transfer::smallest_staged_copy ||
      copy.srcXInBytes + copy.WidthInBytes > copy.srcPitch ||
      copy.dstXInBytes + copy.WidthInBytes > copy.dstPitch || source_of(copy) == 0 ||
      destination_of(copy) == 0) {
    return std::nullopt;
  }
  const CUdeviceptr from = source_of(copy) + first_source_row * copy.srcPitch + copy.srcXInBytes;
  const CUdeviceptr to =
      destination_of(copy) + first_destination_row * copy.dstPitch + copy.dstXInBytes;
  // The driver measures a copy from its base pointers, so an offset may not leave their blocks.
  if (!in_one_block(source_of(copy), from) || !in_one_block(destination_of(copy), to))
    return std::nullopt;
  const bool up = is_on_device(to);
  if (!allows(up ? copy.srcMemoryType : copy.dstMemoryType, CU_MEMORYTYPE_HOST) ||
      !allows(up ? copy.dstMemoryType : copy.srcMemoryType, CU_MEMORYTYPE_DEVICE)) {
    return std::nullopt;
  }
  return stage({.way = up ? direction::upload : direction::download,
                .host = static_cast<std::byte*>(driver::pointer_to(up ? from : to)),
                .device = up ? to : from,
                .width = copy.WidthInBytes,
                .rows = rows,
                .host_pitch = up ? copy.srcPitch : copy.dstPitch,
                .device_pitch = up ? copy.dstPitch : copy.srcPitch},
               order);
}

}  // namespace

std::optional<CUresult> stage(const copy_job& work, const copy_order& order) {
  const settings& chosen = current_settings();
  if (chosen.no_staged_copies || os::is_forked_child()) return std::nullopt;
  const auto context = find_context(driver::current_context());
  if (!context || !transfer::is_large_pageable_copy(work)) return std::nullopt;
  const intervention inside;
  if (!inside) {
    if (driver::any_capture_open()) count_passed(technique::staging, policy::reason::capture);
    return std::nullopt;
  }
  const launch_hold nothing_overtakes(context->handle(), order.stream);
  const auto [result, passed] = transfer::offer_copy(work, order.stream,
                                                     {.costs = &context->costs(),
                                                      .most_threads = chosen.copy_threads,
                                                      .asynchronous = order.asynchronous,
                                                      .self_check = !chosen.no_self_check,
                                                      .by_driver = order.by_driver});
  if (passed) {
    count_passed(technique::staging, *passed);
  } else {
    count(totals().staged_copies);
    count(totals().staged_bytes, work.bytes());
  }
  return result;
}

std::optional<CUresult> stage(CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                              const copy_order& order) {
  return stage(is_on_device(to) ? copy_job::upload(to, driver::pointer_to(from), bytes)
                                : copy_job::download(driver::pointer_to(to), from, bytes),
               order);
}

std::optional<CUresult> stage(const CUDA_MEMCPY2D& copy, const copy_order& order) {
  return stage_rows(copy, copy.Height, copy.srcY, copy.dstY, order);
}

std::optional<CUresult> stage(const CUDA_MEMCPY3D& copy, const copy_order& order) {
  if (copy.srcLOD != 0 || copy.dstLOD != 0 || copy.reserved0 != nullptr ||
      copy.reserved1 != nullptr) {
    return std::nullopt;
  }
  for (const std::size_t value : {copy.Height, copy.Depth, copy.srcY, copy.dstY, copy.srcZ,
                                  copy.dstZ, copy.srcHeight, copy.dstHeight}) {
    if (value > largest_dimension) return std::nullopt;
  }
  const bool inside =
      copy.srcY + copy.Height <= copy.srcHeight && copy.dstY + copy.Height <= copy.dstHeight;
  const bool whole_slices = copy.Height == copy.srcHeight && copy.Height == copy.dstHeight;
  if (!inside || (copy.Depth != 1 && !whole_slices)) return std::nullopt;
  return stage_rows(copy, copy.Height * copy.Depth, copy.srcZ * copy.srcHeight + copy.srcY,
                    copy.dstZ * copy.dstHeight + copy.dstY, order);
}

}  // namespace headrace::accelerate
