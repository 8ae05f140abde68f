#include "waiting/context.hpp"

#include <atomic>

#include "driver/api.hpp"
#include "driver/scopes.hpp"
#include "os/units.hpp"

namespace headrace::waiting {
namespace {

using control::standby_obstacle;

constinit CUdevice prepared_device = 0;
constinit std::atomic<CUcontext> prepared_context{nullptr};
constinit std::size_t bytes_in_use = 0;

bool is_exclusive() {
  int mode = CU_COMPUTEMODE_DEFAULT;
  driver::cu().cuDeviceGetAttribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, prepared_device);
  return mode != CU_COMPUTEMODE_DEFAULT;
}

}  // namespace

standby_obstacle load_driver() {
  return driver::try_cu() != nullptr ? standby_obstacle::none : standby_obstacle::no_context;
}

standby_obstacle start_driver() {
  return driver::cu().cuInit(0) == CUDA_SUCCESS ? standby_obstacle::none
                                                : standby_obstacle::no_context;
}

standby_obstacle make_context(int ordinal) {
  const auto& cu = driver::cu();
  if (cu.cuDeviceGet(&prepared_device, ordinal) != CUDA_SUCCESS) {
    return standby_obstacle::no_context;
  }
  if (is_exclusive()) return standby_obstacle::exclusive_mode;
  CUcontext context = nullptr;
  const CUresult result = cu.cuDevicePrimaryCtxRetain(&context, prepared_device);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return standby_obstacle::low_memory;
  if (result != CUDA_SUCCESS) return standby_obstacle::no_context;
  prepared_context = context;
  return check_gpu();
}

standby_obstacle check_gpu() {
  if (is_exclusive()) return standby_obstacle::exclusive_mode;
  const driver::context_scope current(prepared_context);
  std::size_t left = 0;
  std::size_t total = 0;
  if (driver::cu().cuMemGetInfo(&left, &total) != CUDA_SUCCESS) return standby_obstacle::no_context;
  bytes_in_use = total - left;
  return control::is_too_full_to_wait(left, total) ? standby_obstacle::low_memory
                                                   : standby_obstacle::none;
}

int mebibytes_in_use() { return static_cast<int>(bytes_in_use / mib); }

void release_context() {
  if (prepared_context.exchange(nullptr) != nullptr) {
    driver::cu().cuDevicePrimaryCtxRelease(prepared_device);
  }
}

}  // namespace headrace::waiting
