#pragma once

#include <cstdint>

namespace headrace::trace {

/// The numbers of this and the following enumerations are part of the file format.
enum class event_kind : std::uint8_t {
  // Calls, timed on the host.
  other_call = 0,      ///< `subject_of` its name tells queries, streams, events and arrays apart
  init = 1,            ///< `cuInit`
  context_create = 2,  ///< also retaining a primary context
  context_destroy = 3,
  module_load = 4,
  jit = 5,       ///< compiling PTX, or a module load that did
  allocate = 6,  ///< of `memory`: device, pinned or managed
  release = 7,   ///< `memory` may be unknown: `cudaFree` takes device and managed blocks
  host_register = 8,
  host_unregister = 9,
  pool_allocate = 10,  ///< `cudaMallocAsync`
  pool_release = 11,
  pool_threshold = 12,  ///< sets a pool's release threshold to `bytes`
  copy = 13,
  fill = 14,  ///< `cudaMemset`, of `bytes` at `address`
  launch = 15,
  stream_wait = 16,  ///< the host waits for a stream
  event_wait = 17,
  device_wait = 18,
  prefetch = 19,
  stream_order = 20,    ///< `stream` now waits for an event, a value or a host function
  recorder_setup = 21,  ///< our own time, which is not the program's
  /// No CUDA call: one `memcpy`, `memmove`, `read` (also `fread`) or `pread`, as `name` says, that
  /// moved `bytes` to `address`. Only those of `policy::smallest_host_copy` or more, and none
  /// inside a CUDA call.
  host_copy = 22,

  // Activity, timed on the GPU or by the driver.
  gpu_kernel = 64,
  gpu_copy = 65,
  gpu_fill = 66,
  gpu_fault = 67,      ///< `count` groups of managed-memory page faults were being served
  gpu_migration = 68,  ///< managed pages moved, in `count` transfers
  cpu_fault = 69,      ///< `count` page faults of the CPU on managed memory
  compile = 70,        ///< the driver compiled PTX, inside some call
  /// A library made or destroyed a handle or a plan on `thread`, as in `cublasCreate`. It has a
  /// `name` and a `stack`. It is not `is_call`, because the driver calls that it made are events of
  /// their own. `waited_ns` is their sum, so the rest of its time is in no other event.
  library_call = 71,
};

constexpr bool is_call(event_kind kind) { return kind < event_kind::gpu_kernel; }

enum class memory_kind : std::uint8_t { unknown, pageable, pinned, device, managed };

enum class copy_direction : std::uint8_t { unknown, upload, download, on_device, on_host };

/// Why managed pages moved.
enum class migration_cause : std::uint8_t {
  unknown,
  on_demand,    ///< a processor touched them
  prefetch,     ///< the program asked for it, as with `cudaMemPrefetchAsync`
  speculative,  ///< the driver's own guess, near a fault or from access counters
  eviction,     ///< to make room on the GPU
};

/// From the numbers that CUPTI, nvprof and Nsight Systems share.
constexpr migration_cause migration_cause_numbered(std::int64_t number) {
  using enum migration_cause;
  constexpr migration_cause causes[] = {unknown,     prefetch, on_demand,
                                        speculative, eviction, speculative};
  return number >= 0 && number <= 5 ? causes[number] : unknown;
}

namespace flag {
inline constexpr std::uint16_t async = 1U << 0U;   ///< a copy or fill call that takes a stream
inline constexpr std::uint16_t failed = 1U << 1U;  ///< the call returned an error
/// The source is sure that this call freed nothing, as in `cudaFree(0)`.
inline constexpr std::uint16_t null_pointer = 1U << 2U;
/// `waited_ns` was measured. Otherwise the analysis infers waiting from the GPU's activity.
inline constexpr std::uint16_t wait_measured = 1U << 3U;
/// A download or a host copy whose destination had no pages yet, or a registration of such memory.
inline constexpr std::uint16_t untouched = 1U << 4U;
/// A managed block that starts attached to the host, or write-combined pinned memory.
inline constexpr std::uint16_t special = 1U << 5U;
/// A wait during which a stream-ordered pool gave `bytes` back to the driver.
inline constexpr std::uint16_t pool_shrank = 1U << 6U;
/// A call that only added to a graph under capture, or activity that a graph ran.
inline constexpr std::uint16_t captured = 1U << 7U;
/// An upload of the same `address` and `bytes` as an earlier one, whose source still held the same
/// data. The recorder compares samples, in memory, so it can miss a change to a small part. An
/// upload with neither this flag nor the next is the first of its range, or was not compared.
inline constexpr std::uint16_t source_unchanged = 1U << 8U;
inline constexpr std::uint16_t source_changed = 1U << 9U;  ///< likewise, with other data
/// A `jit` call, or a kernel's first launch, that loaded code which has only PTX for this GPU. The
/// driver compiled it then or took it from its cache. See `recording::ptx`.
inline constexpr std::uint16_t from_ptx = 1U << 10U;
/// A large pageable copy that began while the host had no core to spare.
inline constexpr std::uint16_t busy_host = 1U << 11U;
}  // namespace flag

/// `event::stream` where the source does not say. Any other number is only compared for equality.
inline constexpr std::uint32_t unknown_stream = 0xFFFFFFFF;

/// One call or one piece of GPU activity. What a source does not know stays at its default.
///
/// A call with a `correlation` takes its size, direction, memory kind and stream from the GPU
/// activity with the same number, so importers need not join the two.
struct event {
  std::int64_t start_ns = 0;  ///< from any origin, on one clock for host and GPU
  std::int64_t end_ns = 0;
  std::int64_t waited_ns = 0;  ///< the part spent waiting for earlier work; see `wait_measured`
  std::uint64_t bytes = 0;    ///< for a launch, of managed blocks that it pays for but is not given
  std::uint64_t address = 0;  ///< the block; for a copy, its host side; for a launch, the kernel
  std::uint32_t correlation = 0;
  std::uint32_t name = 0;   ///< in `recording::names`: the function or the kernel
  std::uint32_t stack = 0;  ///< in `recording::stacks` and `recording::python_stacks`
  std::uint32_t thread = 0;
  std::uint32_t stream = unknown_stream;
  std::uint32_t count = 1;  ///< for faults and migrations
  std::uint16_t flags = 0;
  std::uint16_t device = 0;
  event_kind kind = event_kind::other_call;
  memory_kind memory = memory_kind::unknown;  ///< for a copy, that of its host side
  copy_direction direction = copy_direction::unknown;
  migration_cause cause = migration_cause::unknown;  ///< of a `gpu_migration`

  [[nodiscard]] std::int64_t duration_ns() const { return end_ns - start_ns; }
  [[nodiscard]] bool has(std::uint16_t wanted) const { return (flags & wanted) != 0; }
  bool operator==(const event&) const = default;
};

/// Times beyond this are clamped, so that no difference of two overflows: about 146 years.
inline constexpr std::int64_t time_limit_ns = (std::int64_t{1} << 62) - 1;

}  // namespace headrace::trace
