#pragma once

// The driver's types and signatures. One build serves CUDA 12 and 13 programs whichever toolkit it
// was built with, so signatures that a toolkit lacks are spelled out. Repeating an alias that the
// toolkit does have is legal, and makes the compiler check ours against it.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>

#if CUDA_VERSION < 12080
struct CUmemcpyAttributes;
#endif

using PFN_cuCtxCreate_v3020 = CUresult (*)(CUcontext*, unsigned, CUdevice);
using PFN_cuCtxRecordEvent_v12050 = CUresult (*)(CUcontext, CUevent);
using PFN_cuCtxWaitEvent_v12050 = CUresult (*)(CUcontext, CUevent);
using PFN_cuCtxSynchronize_v13000 = CUresult (*)(CUcontext);
using PFN_cuFuncGetName_v12030 = CUresult (*)(const char**, CUfunction);
using PFN_cuKernelGetName_v12030 = CUresult (*)(const char**, CUkernel);
using PFN_cuFuncGetParamInfo_v12040 = CUresult (*)(CUfunction, size_t, size_t*, size_t*);
using PFN_cuKernelGetParamInfo_v12040 = CUresult (*)(CUkernel, size_t, size_t*, size_t*);
using PFN_cuMemcpyBatchAsync_v13000 = CUresult (*)(CUdeviceptr*, CUdeviceptr*, size_t*, size_t,
                                                   CUmemcpyAttributes*, size_t*, size_t, CUstream);
using PFN_cuMemcpyBatchAsync_v13000_ptsz = PFN_cuMemcpyBatchAsync_v13000;

namespace headrace::driver {

template <class... Parameters>
using function = CUresult (*)(Parameters...);

/// CUDA_MEMCPY3D_BATCH_OP, which toolkits before 12.8 lack.
struct batched_volume {
  struct operand {
    static constexpr int pointer_type = 1;

    int type;
    CUdeviceptr pointer;
    std::size_t layout[3];

    [[nodiscard]] CUdeviceptr address() const { return type == pointer_type ? pointer : 0; }
  };

  operand from;
  operand to;
  std::size_t extent_and_flags[4];
};

#if CUDA_VERSION >= 12080
static_assert(sizeof(batched_volume) == sizeof(CUDA_MEMCPY3D_BATCH_OP) &&
              offsetof(batched_volume, to) == offsetof(CUDA_MEMCPY3D_BATCH_OP, dst) &&
              offsetof(batched_volume::operand, pointer) == offsetof(CUmemcpy3DOperand, op) &&
              batched_volume::operand::pointer_type == CU_MEMCPY_OPERAND_TYPE_POINTER);
#endif

/// With unified addressing, host and device pointers share one address space.
inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}
inline void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace headrace::driver
