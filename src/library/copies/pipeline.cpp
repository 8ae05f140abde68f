// Note [The pipeline]
//
// Chunks take turns in a few slots, each with room for one chunk of every array on the device and,
// for pageable arrays, in pinned memory. In each step the workers copies one chunk's inputs in and
// an earlier chunk's outputs out, as one job. The caller then queues the new chunk's upload, kernel
// and download on three streams. So the CPU, both directions of the link and the kernel work at
// once.
//
// A chunk is collected `slot_count - 1` steps after it was queued, which frees its slot for the
// step after. That is the only wait, and no slot needs any other guard.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <headrace/pinned_pool.hpp>
#include <headrace/pipeline.hpp>
#include <vector>

#include "driver/pointer.hpp"
#include "driver/scopes.hpp"
#include "library/capture.hpp"
#include "library/context.hpp"
#include "library/copies/host_copies.hpp"
#include "library/handles.hpp"
#include "os/units.hpp"

namespace headrace::detail {
namespace {

constexpr std::size_t slot_count = 4;

// Larger slots mean fewer steps, but more to pin before the first and more to drain after the last.
constexpr std::size_t smallest_slot = mib;
constexpr std::size_t largest_slot = 16 * mib;

// What one thread copies at a time.
constexpr std::size_t host_piece = 128 * kib;

// One array's way through the slots.
struct lane {
  std::byte* host;
  std::size_t item_bytes;
  bool uploaded;
  bool downloaded;
  bool staged;
  std::size_t device_offset = 0;  // within a slot
  std::size_t staging_offset = 0;
};

std::size_t count_items(span<const host_array> arrays) {
  std::size_t items = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const host_array& array = arrays[i];
    if (array.width == 0 || array.elements % array.width != 0) {
      throw misuse_error(fmt::format("pipeline: array {} has {} elements: not whole items of {}",
                                     i + 1, array.elements, array.width));
    }
    if (i != 0 && array.elements / array.width != items) {
      throw misuse_error(fmt::format("pipeline: array {} has {} items, but the first has {}", i + 1,
                                     array.elements / array.width, items));
    }
    items = array.elements / array.width;
  }
  return items;
}

lane lane_for(const host_array& array) {
  const driver::pointer_info info = driver::describe_pointer(array.data);
  if (array.data == nullptr || info.kind == driver::memory_kind::device) {
    throw misuse_error("pipeline: an array is not in host memory");
  }
  const bool direct =
      info.holds(driver::address_of(array.data), bytes_of(array.elements, array.element_bytes));
  return {static_cast<std::byte*>(array.data), array.element_bytes * array.width, array.uploaded,
          array.downloaded, !direct};
}

std::size_t default_chunk_items(const std::vector<lane>& lanes, std::size_t items) {
  std::size_t item_bytes = 0;
  for (const lane& each : lanes) item_bytes += each.item_bytes;
  const std::size_t slot = std::clamp(items * item_bytes / 16, smallest_slot, largest_slot);
  const std::size_t fitting = item_bytes != 0 && item_bytes < slot ? slot / item_bytes : 1;
  // A round number suits the kernel's blocks, and keeps the host's copies aligned.
  return fitting >= 1024 ? fitting / 1024 * 1024 : fitting;
}

class pipeline_run {
 public:
  pipeline_run(std::vector<lane> lanes, std::size_t items, std::size_t chunk_items, CUstream stream)
      : lanes_(std::move(lanes)),
        items_(items),
        chunk_items_(std::min(chunk_items, items)),
        chunks_(divide_up(items, chunk_items_)),
        stream_(stream) {
    for (lane& each : lanes_) {
      const std::size_t bytes = round_up(chunk_items_ * each.item_bytes, device_pool::alignment);
      each.device_offset = std::exchange(device_slot_bytes_, device_slot_bytes_ + bytes);
      if (!each.staged) continue;
      each.staging_offset = std::exchange(staging_slot_bytes_, staging_slot_bytes_ + bytes);
    }
  }

  // After an exception, work in flight must end before the caller's arrays and the slots go.
  ~pipeline_run() {
    for (CUstream stream : {up_.get(), stream_, down_.get()}) {
      driver::cu().cuStreamSynchronize(stream);
    }
    in_destructor([&] { default_pinned_pool().deallocate(staging_, stream_); });
  }

  void allocate_slots() {
    const std::size_t slots = std::min(slot_count, chunks_);
    on_device_ = device_buffer<std::byte>(slots * device_slot_bytes_, stream_);
    staging_ = static_cast<std::byte*>(default_pinned_pool().allocate(slots * staging_slot_bytes_));
    library::wait_for(stream_);
  }

  void run(const chunk_function& kernel) {
    constexpr std::size_t lag = slot_count - 1;
    for (std::size_t step = 0; step < chunks_ + lag; ++step) {
      pieces_.clear();
      if (step >= lag) {
        library::wait_for(done_[(step - lag) % slot_count]);
        add_host_copies(step - lag, false);
      }
      if (step < chunks_) add_host_copies(step, true);
      library::copy_on_host(pieces_);
      if (step < chunks_) enqueue(step, kernel);
    }
  }

 private:
  // Where one array's part of one chunk is.
  struct places {
    std::byte* host;
    std::byte* pinned;
    std::byte* device;
    std::size_t bytes;
  };

  [[nodiscard]] chunk chunk_at(std::size_t index) const {
    const std::size_t first = index * chunk_items_;
    return {first, std::min(chunk_items_, items_ - first), stream_};
  }

  places places_of(const lane& array, std::size_t index) {
    const chunk part = chunk_at(index);
    const std::size_t slot = index % slot_count;
    std::byte* host = array.host + part.first * array.item_bytes;
    return {host,
            array.staged ? staging_ + slot * staging_slot_bytes_ + array.staging_offset : host,
            on_device_.data() + slot * device_slot_bytes_ + array.device_offset,
            part.count * array.item_bytes};
  }

  void add_host_copies(std::size_t index, bool inward) {
    for (const lane& array : lanes_) {
      if (!array.staged || !(inward ? array.uploaded : array.downloaded)) continue;
      const places at = places_of(array, index);
      for (std::size_t offset = 0; offset < at.bytes; offset += host_piece) {
        pieces_.push_back({(inward ? at.host : at.pinned) + offset,
                           (inward ? at.pinned : at.host) + offset,
                           std::min(host_piece, at.bytes - offset)});
      }
    }
  }

  void enqueue(std::size_t index, const chunk_function& kernel) {
    const auto transfer = [](std::byte* from, std::byte* to, std::size_t bytes, CUstream stream) {
      driver::check(driver::cu().cuMemcpyAsync(driver::address_of(to), driver::address_of(from),
                                               bytes, stream),
                    "copying a chunk");
    };
    const auto hand_over = [&](CUstream from, CUstream to) {
      library::record(link_, from);
      library::order_after(to, link_);
    };

    std::vector<void*> pointers;
    for (const lane& array : lanes_) {
      const places at = places_of(array, index);
      if (array.uploaded) transfer(at.pinned, at.device, at.bytes, up_.get());
      pointers.push_back(at.device);
    }
    hand_over(up_.get(), stream_);
    kernel(chunk_at(index), pointers.data());
    hand_over(stream_, down_.get());
    for (const lane& array : lanes_) {
      const places at = places_of(array, index);
      if (array.downloaded) transfer(at.device, at.pinned, at.bytes, down_.get());
    }
    library::record(done_[index % slot_count], down_.get());
  }

  std::vector<lane> lanes_;
  std::size_t items_;
  std::size_t chunk_items_;
  std::size_t chunks_;
  std::size_t device_slot_bytes_ = 0;
  std::size_t staging_slot_bytes_ = 0;

  CUstream stream_;
  library::unique_stream up_ = library::make_stream();
  library::unique_stream down_ = library::make_stream();
  library::unique_event link_ = library::make_event();
  std::array<library::unique_event, slot_count> done_{library::make_event(), library::make_event(),
                                                      library::make_event(), library::make_event()};
  device_buffer<std::byte> on_device_;
  std::byte* staging_ = nullptr;
  std::vector<copy_request> pieces_;
};

}  // namespace

void run_pipeline(const pipeline_options& options, stream_ref stream, const chunk_function& kernel,
                  span<const host_array> arrays) {
  const std::size_t items = count_items(arrays);
  if (items == 0) return;
  const driver::context_scope scope(library::context_of(stream.get()));
  if (library::is_capturing(stream.get())) {
    throw misuse_error(
        "pipeline: it waits for the GPU, so its stream cannot be in a graph capture");
  }
  std::vector<lane> lanes;
  for (const host_array& array : arrays) lanes.push_back(lane_for(array));
  const driver::relaxed_capture_scope relaxed;
  std::size_t chunk_items =
      options.chunk_items != 0 ? options.chunk_items : default_chunk_items(lanes, items);
  // A size that we chose is halved until the slots fit.
  for (;; chunk_items /= 2) {
    pipeline_run attempt(lanes, items, chunk_items, stream.get());
    try {
      attempt.allocate_slots();
    } catch (const out_of_memory&) {
      if (options.chunk_items != 0 || chunk_items == 1) throw;
      continue;
    }
    return attempt.run(kernel);
  }
}

}  // namespace headrace::detail
