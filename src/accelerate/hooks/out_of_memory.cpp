// Calls that take memory as a side effect, and so can fail for want of what the cache holds.

#include "accelerate/cache/block_cache.hpp"
#include "interpose/hook.hpp"

namespace headrace::accelerate {
namespace {

constexpr auto retry = [](const auto& real, auto... arguments) {
  return retry_if_out_of_memory(real, arguments...);
};

}  // namespace

HEADRACE_HOOK(cuCtxSetLimit, retry)
HEADRACE_HOOK(cuEventCreate, retry)
HEADRACE_HOOK(cuMemMap, retry)
HEADRACE_HOOK(cuMemSetAccess, retry)
HEADRACE_HOOK(cuMemPoolCreate, retry)
HEADRACE_HOOK(cuMemPoolSetAccess, retry)
HEADRACE_HOOK(cuMemPoolImportPointer, retry)
HEADRACE_HOOK(cuMemImportFromShareableHandle, retry)
HEADRACE_HOOK(cuImportExternalMemory, retry)
HEADRACE_HOOK(cuExternalMemoryGetMappedBuffer, retry)
HEADRACE_HOOK(cuTexObjectCreate, retry)
HEADRACE_HOOK(cuGreenCtxCreate, retry)
HEADRACE_HOOK(cuIpcOpenMemHandle_v2, retry)
HEADRACE_HOOK(cuModuleLoad, retry)
HEADRACE_HOOK(cuModuleLoadData, retry)
HEADRACE_HOOK(cuModuleLoadDataEx, retry)
HEADRACE_HOOK(cuModuleLoadFatBinary, retry)
HEADRACE_HOOK(cuModuleGetFunction, retry)
HEADRACE_HOOK(cuModuleGetGlobal_v2, retry)
HEADRACE_HOOK(cuLibraryLoadData, retry)
HEADRACE_HOOK(cuLibraryLoadFromFile, retry)
HEADRACE_HOOK(cuLibraryGetModule, retry)
HEADRACE_HOOK(cuLibraryGetGlobal, retry)
HEADRACE_HOOK(cuLibraryGetKernel, retry)
HEADRACE_HOOK(cuKernelGetAttribute, retry)
HEADRACE_HOOK(cuKernelSetAttribute, retry)
HEADRACE_HOOK(cuKernelGetFunction, retry)
HEADRACE_HOOK(cuFuncGetAttribute, retry)
HEADRACE_HOOK(cuFuncSetAttribute, retry)
HEADRACE_HOOK(cuFuncLoad, retry)
HEADRACE_HOOK(cuOccupancyMaxActiveBlocksPerMultiprocessor, retry)
HEADRACE_HOOK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, retry)
HEADRACE_HOOK(cuGraphAddKernelNode_v2, retry)
HEADRACE_HOOK(cuGraphExecUpdate_v2, retry)
HEADRACE_HOOK(cuGraphInstantiate_v2, retry)
HEADRACE_HOOK(cuGraphInstantiateWithFlags, retry)
HEADRACE_HOOK(cuGraphInstantiateWithParams, retry)
HEADRACE_HOOK(cuGraphUpload, retry)

}  // namespace headrace::accelerate
