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

std::optional<CUresult> stage(const driver::pitched_copy& copy, const copy_order& order) {
  if (copy.bytes() < transfer::smallest_staged_copy) return std::nullopt;
  const std::optional<driver::even_rows> rows = driver::as_even_rows(copy);
  // The driver measures a copy from its base pointers, so an offset may not leave their blocks.
  if (!rows || !in_one_block(copy.from.base, rows->from) || !in_one_block(copy.to.base, rows->to)) {
    return std::nullopt;
  }
  const bool up = is_on_device(rows->to);
  const driver::pitched_copy::end& host = up ? copy.from : copy.to;
  const driver::pitched_copy::end& device = up ? copy.to : copy.from;
  if (!allows(host.type, CU_MEMORYTYPE_HOST) || !allows(device.type, CU_MEMORYTYPE_DEVICE)) {
    return std::nullopt;
  }
  return stage(
      copy_job{.way = up ? direction::upload : direction::download,
               .host = static_cast<std::byte*>(driver::pointer_to(up ? rows->from : rows->to)),
               .device = up ? rows->to : rows->from,
               .width = copy.width,
               .rows = rows->count,
               .host_pitch = host.pitch,
               .device_pitch = device.pitch},
      order);
}

}  // namespace headrace::accelerate
