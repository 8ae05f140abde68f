#include "fake/control.hpp"

#include "fake/faults.hpp"
#include "fake/managed.hpp"
#include "fake/stream.hpp"

namespace headrace::fake {
namespace {

template <auto Function, class... Arguments>
auto locked(Arguments... arguments) {
  const std::lock_guard held(driver_lock());
  return Function(arguments...);
}

void plan_failure(const char* name, std::uint64_t nth, int result) {
  fault_plan& plan = plan_for(name);
  plan.failing_call = nth != 0 ? plan.calls + nth : 0;
  plan.result = static_cast<CUresult>(result);
}

void plan_delay(const char* name, std::uint64_t time_us) { plan_for(name).delay_us = time_us; }
std::uint64_t count_calls(const char* name) { return plan_for(name).calls; }
void plan_lateness(std::uint64_t time_us) { lateness_us() = time_us; }
page_traffic count_traffic() { return managed_traffic(); }

void reset_controls() {
  forget_faults();
  stall_memsets(false);
  managed_traffic() = {};
}

void resize_memory(int ordinal, std::size_t free_bytes) {
  device& gpu = devices().at(ordinal);
  gpu.total_bytes = gpu.used_bytes + free_bytes;
}

holdings count_holdings() {
  holdings held{.streams = stream_count(), .events = event_count()};
  for (const device& gpu : devices()) held.device_bytes += gpu.used_bytes;
  for (const context& each : contexts()) held.contexts += each.id != 0 ? 1 : 0;
  for (const auto& [base, each] : allocations()) {
    if (each.kind == memory_kind::pinned) held.pinned_bytes += each.size;
    if (each.kind == memory_kind::registered) held.registered_bytes += each.size;
    if (each.kind == memory_kind::managed) held.managed_bytes += each.size;
  }
  return held;
}

void* find_host_view(std::uint64_t address) {
  return find_range(address, 1) != nullptr ? device_view(address, 1).get() : nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const controls headrace_fake_controls = {
    .fail = locked<plan_failure>,
    .delay = locked<plan_delay>,
    .calls = locked<count_calls>,
    .set_lateness = locked<plan_lateness>,
    .stall_memsets = locked<stall_memsets>,
    .reset = locked<reset_controls>,
    .set_free_memory = locked<resize_memory>,
    .held = locked<count_holdings>,
    .traffic = locked<count_traffic>,
    .host_view = locked<find_host_view>,
    .observe = locked<set_observer>,
    .observe_calls = locked<set_call_observer>,
    .last_call_id = [] { return this_call().id; },
};

}  // namespace headrace::fake
