#include "transfer/pinning.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "driver/pointer.hpp"
#include "driver/scopes.hpp"
#include "os/cgroup.hpp"
#include "os/threads.hpp"
#include "os/workers.hpp"
#include "policy/gpu_traits.hpp"
#include "policy/thresholds.hpp"

namespace headrace::transfer {
namespace {

// Memory bandwidth is used up by about this many.
constexpr int most_touching_threads = 16;

int touching_threads() { return std::min(os::usable_cores(), most_touching_threads); }

bool device_registers_like_it_allocates() {
  const auto has = [](CUdevice_attribute attribute) {
    CUdevice device = 0;
    int value = 0;
    return driver::cu().cuCtxGetDevice(&device) == CUDA_SUCCESS &&
           driver::cu().cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS &&
           value != 0;
  };
  return policy::can_pin_fast(
      {.integrated = has(CU_DEVICE_ATTRIBUTE_INTEGRATED),
       .pageable_through_host_tables =
           has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES),
       .host_registration = has(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED),
       .same_pointer_when_registered =
           has(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)});
}

// Touching more than there is would get the process killed, where the driver returns an error.
bool has_room_to_touch(std::size_t bytes) {
  return bytes < 64 * mib || bytes < os::read_host_memory().available / 2;
}

bool can_pin_fast(std::size_t bytes, unsigned flags) {
  os::watch_forks();
  if ((flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) != 0) return false;
  return device_registers_like_it_allocates() && has_room_to_touch(bytes);
}

void touch_near_gpu(const os::huge_mapping& mapping, on_fork fork, bool huge_pages) {
  const auto node = current_gpu_node();
  if (node) os::prefer_node(mapping.data(), mapping.size(), *node);
  const int threads = touching_threads();
  const std::size_t piece =
      std::max(mapping.size() >= 512 * mib ? 8 * mib : 0, os::touching_unit(mapping.size()));
  const auto touch = [&](std::size_t offset, std::size_t length) {
    os::touch_pages(mapping.data() + offset, length, fork);
  };
  if (!huge_pages) os::start_workers(mapping.size(), piece, threads);
  os::for_each_piece(mapping.size(), piece, threads, touch, os::cpus_near(node, threads));
}

}  // namespace

pinned_block pinned_block::try_fast(std::size_t bytes, unsigned flags, on_fork fork) noexcept try {
  if (!can_pin_fast(bytes, flags)) return {};
  const bool huge_pages = os::offers_huge_pages(bytes, fork);
  // With small pages, only the threads are a gain, and each is slower than the driver's one.
  if (!huge_pages && os::spare_cores(touching_threads()) < 8) return {};
  os::huge_mapping mapping(bytes, fork);
  if (!mapping) return {};
  touch_near_gpu(mapping, fork, huge_pages);
  return try_register(std::move(mapping), bytes, flags);
} catch (const std::exception&) {
  return {};
}

pinned_block pinned_block::try_register(os::huge_mapping mapping, std::size_t bytes,
                                        unsigned flags) {
  static_assert(CU_MEMHOSTALLOC_PORTABLE == CU_MEMHOSTREGISTER_PORTABLE &&
                CU_MEMHOSTALLOC_DEVICEMAP == CU_MEMHOSTREGISTER_DEVICEMAP);
  if (driver::cu().cuMemHostRegister(mapping.data(), bytes, flags) != CUDA_SUCCESS) return {};
  pinned_block block;
  block.adopt(mapping.data(), bytes);
  block.mapping_ = std::move(mapping);
  return block;
}

pinned_block pinned_block::allocate(std::size_t bytes, unsigned flags, on_fork fork) {
  pinned_block block;
  if (policy::pins_fast(machine::typical_profile(), bytes)) block = try_fast(bytes, flags, fork);
  if (block || bytes == 0) return block;
  void* data = nullptr;
  driver::check(driver::cu().cuMemHostAlloc(&data, bytes, flags), "pinning host memory");
  block.adopt(data, bytes);
  // A small block can be part of a page that was used before.
  if (bytes < machine::driver_page_bytes) std::memset(data, 0, bytes);
  return block;
}

pinned_block::~pinned_block() {
  // If the driver will not let go of the memory, the device may still write to it.
  if (release() != CUDA_SUCCESS) mapping_.abandon();
}

bool pinned_block::is_pinned() const {
  const driver::pointer_info now = driver::describe_pointer(data_);
  return now.kind == driver::memory_kind::pinned && now.buffer_id == buffer_id_;
}

CUresult pinned_block::release() noexcept {
  if (data_ == nullptr) return CUDA_SUCCESS;
  if (os::is_forked_child()) return CUDA_ERROR_NOT_INITIALIZED;
  if (is_pinned()) {
    // The last owner may be a thread that has no context.
    const driver::context_scope owner(driver::describe_pointer(data_).context);
    const CUresult result =
        is_fast() ? driver::cu().cuMemHostUnregister(data_) : driver::cu().cuMemFreeHost(data_);
    if (result != CUDA_SUCCESS) return result;
  }
  mapping_ = {};
  data_ = nullptr;
  size_ = 0;
  return CUDA_SUCCESS;
}

void pinned_block::swap(pinned_block& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(buffer_id_, other.buffer_id_);
  std::swap(mapping_, other.mapping_);
}

void pinned_block::adopt(void* data, std::size_t bytes) {
  data_ = static_cast<std::byte*>(data);
  size_ = bytes;
  buffer_id_ = driver::describe_pointer(data).buffer_id;
}

bool gains_from_touching(void* start, std::size_t bytes, unsigned flags) {
  auto* const memory = static_cast<std::byte*>(start);
  return bytes >= policy::smallest_touched_registration &&
         (flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) == 0 &&
         touching_threads() >= 2 &&
         driver::describe_pointer(start).kind == driver::memory_kind::pageable &&
         device_registers_like_it_allocates() &&
         os::state_before_writing(memory, memory + bytes / 2) == os::page_state::untouched &&
         has_room_to_touch(bytes);
}

void touch_before_registering(void* start, std::size_t bytes) {
  auto* const memory = static_cast<std::byte*>(start);
  const int threads = touching_threads();
  os::start_workers(bytes, os::mapping_step, threads);
  os::for_each_piece(
      bytes, os::mapping_step, threads,
      [memory](std::size_t offset, std::size_t length) { os::populate(memory + offset, length); });
}

std::optional<os::numa_node> current_gpu_node() {
  CUdevice device = 0;
  std::array<char, 32> bus_id{};
  if (driver::cu().cuCtxGetDevice(&device) != CUDA_SUCCESS ||
      driver::cu().cuDeviceGetPCIBusId(bus_id.data(), bus_id.size() - 1, device) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return os::node_of_pci_device(bus_id.data());
}

void zero_host_memory(void* start, std::size_t bytes) {
  const auto zero = [start](std::size_t offset, std::size_t length) {
    std::memset(static_cast<char*>(start) + offset, 0, length);
  };
  if (bytes < 4 * mib) return zero(0, bytes);
  os::for_each_piece(bytes, mib, touching_threads(), zero);
}

}  // namespace headrace::transfer
