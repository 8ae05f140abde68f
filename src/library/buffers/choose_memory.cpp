#include <headrace/choose_memory.hpp>

#include "driver/device.hpp"
#include "library/context.hpp"
#include "machine/memory_advice.hpp"

namespace headrace {
namespace {

// The public enumerations are frozen and the internal ones are not, so neither is cast to the
// other.
machine::buffer_use internal_use(memory_usage usage) {
  switch (usage) {
    case memory_usage::gpu_only:
      break;
    case memory_usage::small_shared:
      return machine::buffer_use::small_shared;
    case memory_usage::gpu_reads_once:
      return machine::buffer_use::gpu_reads_once;
    case memory_usage::gpu_reads_repeatedly:
      return machine::buffer_use::gpu_reads_repeatedly;
    case memory_usage::cpu_reads_often:
      return machine::buffer_use::cpu_reads_often;
  }
  return machine::buffer_use::gpu_only;
}

memory_type public_type(machine::advised_memory memory) {
  switch (memory) {
    case machine::advised_memory::device:
      break;
    case machine::advised_memory::pinned:
      return memory_type::pinned;
    case machine::advised_memory::registered:
      return memory_type::registered;
    case machine::advised_memory::managed:
      return memory_type::managed;
    case machine::advised_memory::mirrored:
      return memory_type::mirrored;
  }
  return memory_type::device;
}

}  // namespace

memory_choice choose_memory(memory_usage usage, const gpu_traits& gpu) {
  const machine::memory_advice advice = machine::advise_memory(
      {gpu.compute_capability, gpu.integrated, gpu.concurrent_managed_access}, internal_use(usage));
  return {public_type(advice.memory), advice.reason};
}

memory_choice choose_memory(memory_usage usage, int device) {
  const driver::device_info gpu = driver::describe(library::device_for(device));
  return choose_memory(usage,
                       {gpu.compute_capability, gpu.integrated, gpu.concurrent_managed_access});
}

}  // namespace headrace
