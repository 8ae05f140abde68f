#include "accelerate/pinning/fast_pins.hpp"

#include <map>
#include <mutex>

#include "accelerate/activity.hpp"
#include "accelerate/contexts.hpp"
#include "accelerate/counting.hpp"
#include "accelerate/settings.hpp"
#include "driver/scopes.hpp"
#include "os/cgroup.hpp"
#include "os/threads.hpp"
#include "policy/referee.hpp"
#include "policy/thresholds.hpp"
#include "transfer/pinning.hpp"

namespace headrace::accelerate {
namespace {

struct fast_pin : transfer::pinned_block {
  std::shared_ptr<context_state> owner;
};

struct fast_pin_table {
  std::mutex mutex;
  std::map<CUdeviceptr, fast_pin> blocks;  // guarded by `mutex`
  std::atomic<std::size_t> bytes{0};       // with those that are being made or freed
};

fast_pin_table& fast_pins() {
  static auto* const table = new fast_pin_table;
  return *table;
}

bool has_fast_pins() { return fast_pins().bytes > 0 && !os::is_forked_child(); }

std::size_t pin_budget() {
  static const std::size_t budget = current_settings().pin_budget.value_or(
      policy::default_pin_budget(os::read_host_memory().total));
  return budget;
}

constinit policy::referee pinning_referee;
constinit policy::referee registering_referee;

// Makes one call on the path that the referee chooses, and tells it the time. `ours` returns
// nothing if it has left the call to the driver.
template <class Ours>
CUresult race(policy::referee& referee, const machine::profile& costs, std::size_t bytes,
              const Ours& ours, const std::function<CUresult()>& by_driver) {
  const bool checks = !current_settings().no_self_check;
  const auto [taken, stepped_aside] = checks ? referee.choose(bytes) : policy::referee::verdict{};
  if (taken != policy::path::ours) {
    count_passed(technique::fast_pinning,
                 stepped_aside ? policy::reason::lost : policy::reason::trial);
  }
  const policy::stopwatch watch;
  const std::optional<CUresult> result = taken == policy::path::ours ? ours() : by_driver();
  if (!result) return by_driver();
  if (checks && *result == CUDA_SUCCESS) {
    referee.note(bytes, taken, watch.seconds(), costs.driver_pin.seconds_for(bytes));
  }
  return *result;
}

void* pin_fast(const std::shared_ptr<context_state>& context, std::size_t bytes,
               unsigned flags) try {
  const intervention inside;
  if (!inside) return nullptr;
  fast_pin_table& table = fast_pins();
  transfer::pinned_block block;
  const bool has_room =
      table.bytes.fetch_add(bytes) + bytes <= pin_budget() && bytes <= pin_budget();
  if (has_room) block = transfer::pinned_block::try_fast(bytes, flags, transfer::on_fork::share);
  if (!block) {
    count_passed(technique::fast_pinning,
                 has_room ? policy::reason::unsupported : policy::reason::no_room);
    table.bytes -= bytes;
    return nullptr;
  }
  count(totals().fast_pins);
  count(totals().fast_pin_bytes, bytes);
  void* data = block.data();
  const std::lock_guard lock(table.mutex);
  table.blocks.emplace(driver::address_of(data), fast_pin{std::move(block), context});
  return data;
} catch (const std::bad_alloc&) {
  return nullptr;
}

// Null if the call is not one for fast pinning.
std::shared_ptr<context_state> context_for_fast_pinning(std::size_t bytes) {
  if (current_settings().no_fast_pin || os::is_forked_child()) return nullptr;
  auto context = find_context(driver::current_context());
  if (!context || !policy::pins_fast(context->costs(), bytes)) return nullptr;
  if (!must_pass_through()) return context;
  count_passed(technique::fast_pinning, policy::reason::capture);
  return nullptr;
}

}  // namespace

CUresult allocate_pinned(void** pointer, std::size_t bytes, unsigned flags,
                         const std::function<CUresult()>& by_driver) {
  const auto context = context_for_fast_pinning(bytes);
  if (!context) return by_driver();
  const auto ours = [&]() -> std::optional<CUresult> {
    void* const fast = pin_fast(context, bytes, flags);
    if (fast == nullptr) return std::nullopt;
    *pointer = fast;
    return CUDA_SUCCESS;
  };
  return race(pinning_referee, context->costs(), bytes, ours, by_driver);
}

CUresult register_memory(void* start, std::size_t bytes, unsigned flags,
                         const std::function<CUresult()>& by_driver) try {
  const auto context = context_for_fast_pinning(bytes);
  if (!context || !transfer::gains_from_touching(start, bytes, flags)) return by_driver();
  const auto ours = [&] {
    transfer::touch_before_registering(start, bytes);
    return std::optional(by_driver());
  };
  return race(registering_referee, context->costs(), bytes, ours, by_driver);
} catch (const std::bad_alloc&) {
  return by_driver();
}

std::optional<CUresult> free_fast_pin(CUdeviceptr address) {
  if (!has_fast_pins()) return std::nullopt;
  fast_pin_table& table = fast_pins();
  std::unique_lock lock(table.mutex);
  auto entry = table.blocks.extract(address);
  lock.unlock();
  if (!entry) return std::nullopt;

  const std::size_t bytes = entry.mapped().size();
  // If the driver no longer answers for it, as at exit, the free is the driver's to refuse.
  const auto result =
      entry.mapped().is_pinned() ? std::optional(entry.mapped().release()) : std::nullopt;
  if (result == CUDA_SUCCESS) {
    table.bytes -= bytes;
  } else {
    lock.lock();
    table.blocks.insert(std::move(entry));
  }
  return result;
}

bool is_in_fast_pin(CUdeviceptr address) {
  if (!has_fast_pins()) return false;
  fast_pin_table& table = fast_pins();
  const std::lock_guard lock(table.mutex);
  auto found = table.blocks.upper_bound(address);
  if (found == table.blocks.begin()) return false;
  --found;
  return address - found->first < found->second.size();
}

void drop_dead_fast_pins() {
  if (!has_fast_pins()) return;
  fast_pin_table& table = fast_pins();
  const std::lock_guard lock(table.mutex);  // pointer queries never wait
  std::erase_if(table.blocks, [&](const auto& each) {
    const auto& owner = each.second.owner;
    const bool dead = find_context(owner->handle()) != owner && !each.second.is_pinned();
    if (dead) table.bytes -= each.second.size();
    return dead;
  });
}

}  // namespace headrace::accelerate
