#include <algorithm>
#include <cstring>

#include "fake/address_space.hpp"
#include "fake/capture.hpp"
#include "fake/export.hpp"

namespace headrace::fake {
namespace {

struct memset_stall {
  bool on = false;
  std::condition_variable ended;
};

template <class T>
void set_rows(CUdeviceptr address, std::size_t pitch, T value, std::size_t count, std::size_t rows,
              stream& queue, bool synchronous) {
  if (count == 0 || rows == 0) return;
  const std::size_t width = count * sizeof(T);
  const std::size_t span = (rows - 1) * pitch + width;
  const allocation* target = find_range(address, span);
  require(target != nullptr && address % sizeof(T) == 0 && (rows == 1 || width <= pitch));
  const auto set = [=] {
    auto& stall = global<memset_stall>();
    wait_until(stall.ended, [&] { return !stall.on; });
    const bytes_ptr start = device_view(address, span);
    const unlocked meanwhile;
    for (std::size_t row = 0; row < rows; ++row) {
      std::fill_n(reinterpret_cast<T*>(start.get() + row * pitch), count, value);
    }
  };
  work next{set, {.what = activity::type::memset, .bytes = width * rows}};
  // The synchronous forms wait only for memory that the host can see.
  if (synchronous && (target->on_host() || target->kind == memory_kind::managed)) {
    submit_and_wait(queue, std::move(next));
  } else if (global<memset_stall>().on) {
    submit(queue, std::move(next));
  } else {
    submit_instant(queue, std::move(next));
  }
}

template <class T>
void set_2d(CUdeviceptr address, size_t pitch, T value, size_t count, size_t rows) {
  set_rows(address, pitch, value, count, rows, *stream_at(nullptr), true);
}

template <class T>
void set_2d_async(CUdeviceptr address, size_t pitch, T value, size_t count, size_t rows,
                  CUstream handle) {
  set_rows(address, pitch, value, count, rows, *stream_at(handle), false);
}

template <class T>
void set_flat(CUdeviceptr address, T value, size_t count) {
  set_2d(address, 0, value, count, 1);
}

template <class T>
void set_flat_async(CUdeviceptr address, T value, size_t count, CUstream handle) {
  set_2d_async(address, 0, value, count, 1, handle);
}

}  // namespace

void stall_memsets(bool stalled) {
  global<memset_stall>().on = stalled;
  global<memset_stall>().ended.notify_all();
}

FAKE_EXPORT_PTDS(cuMemsetD8, _v2, 3020, set_flat<std::uint8_t>, 3)
FAKE_EXPORT_PTDS(cuMemsetD16, _v2, 3020, set_flat<std::uint16_t>, 3)
FAKE_EXPORT_PTDS(cuMemsetD32, _v2, 3020, set_flat<std::uint32_t>, 3)
FAKE_EXPORT_PTDS(cuMemsetD2D8, _v2, 3020, set_2d<std::uint8_t>, 5)
FAKE_EXPORT_PTDS(cuMemsetD2D16, _v2, 3020, set_2d<std::uint16_t>, 5)
FAKE_EXPORT_PTDS(cuMemsetD2D32, _v2, 3020, set_2d<std::uint32_t>, 5)
FAKE_EXPORT_PTSZ(cuMemsetD8Async, , 3020, set_flat_async<std::uint8_t>, 4)
FAKE_EXPORT_PTSZ(cuMemsetD16Async, , 3020, set_flat_async<std::uint16_t>, 4)
FAKE_EXPORT_PTSZ(cuMemsetD32Async, , 3020, set_flat_async<std::uint32_t>, 4)
FAKE_EXPORT_PTSZ(cuMemsetD2D8Async, , 3020, set_2d_async<std::uint8_t>, 6)
FAKE_EXPORT_PTSZ(cuMemsetD2D16Async, , 3020, set_2d_async<std::uint16_t>, 6)
FAKE_EXPORT_PTSZ(cuMemsetD2D32Async, , 3020, set_2d_async<std::uint32_t>, 6)

}  // namespace headrace::fake
