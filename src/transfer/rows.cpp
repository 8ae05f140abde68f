#include "transfer/rows.hpp"

#include <algorithm>

#include "driver/api.hpp"

namespace headrace::transfer {
namespace {

CUresult enqueue_flat(direction way, CUdeviceptr device, std::byte* staged, std::size_t bytes,
                      CUstream stream) {
  return way == direction::upload ? driver::cu().cuMemcpyHtoDAsync(device, staged, bytes, stream)
                                  : driver::cu().cuMemcpyDtoHAsync(staged, device, bytes, stream);
}

CUresult enqueue_rows(const copy_job& work, CUdeviceptr device, std::byte* staged, std::size_t rows,
                      CUstream stream) {
  const bool up = work.way == direction::upload;
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = up ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.dstMemoryType = up ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
  copy.srcHost = copy.dstHost = staged;
  copy.srcDevice = copy.dstDevice = device;
  copy.srcPitch = up ? work.width : work.device_pitch;
  copy.dstPitch = up ? work.device_pitch : work.width;
  copy.WidthInBytes = work.width;
  copy.Height = rows;
  return driver::cu().cuMemcpy2DAsync(&copy, stream);
}

}  // namespace

void copy_host_range(const copy_job& work, std::size_t offset, std::size_t bytes, std::byte* staged,
                     copy_function copy) {
  const std::size_t width = work.host_pitch == work.width ? work.bytes() : work.width;
  std::byte* row = work.host + offset / width * work.host_pitch;
  for (std::size_t column = offset % width; bytes > 0; column = 0, row += work.host_pitch) {
    const std::size_t length = std::min(bytes, width - column);
    if (work.way == direction::upload) {
      copy(staged, row + column, length);
    } else {
      copy(row + column, staged, length);
    }
    staged += length;
    bytes -= length;
  }
}

CUresult enqueue_device_range(const copy_job& work, std::size_t offset, std::size_t bytes,
                              std::byte* staged, CUstream stream) {
  if (work.device_pitch == work.width) {
    return enqueue_flat(work.way, work.device + offset, staged, bytes, stream);
  }
  // At most three parts: the end of a row, whole rows, the start of a row.
  CUresult result = CUDA_SUCCESS;
  while (bytes > 0 && result == CUDA_SUCCESS) {
    const std::size_t column = offset % work.width;
    const CUdeviceptr device = work.device + offset / work.width * work.device_pitch + column;
    const std::size_t rows = column == 0 ? bytes / work.width : 0;
    const std::size_t length = rows > 0 ? rows * work.width : std::min(bytes, work.width - column);
    result = rows > 0 ? enqueue_rows(work, device, staged, rows, stream)
                      : enqueue_flat(work.way, device, staged, length, stream);
    offset += length;
    staged += length;
    bytes -= length;
  }
  return result;
}

}  // namespace headrace::transfer
