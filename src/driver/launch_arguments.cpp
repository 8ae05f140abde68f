#include "driver/launch_arguments.hpp"

#include <cstring>
#include <span>

#include "driver/api.hpp"

namespace headrace::driver {
namespace {

void add_words(const void* argument, std::size_t bytes, std::vector<CUdeviceptr>& words) {
  for (std::size_t at = 0; argument != nullptr && at + sizeof(CUdeviceptr) <= bytes;
       at += sizeof(CUdeviceptr)) {
    std::memcpy(&words.emplace_back(), static_cast<const char*>(argument) + at,
                sizeof(CUdeviceptr));
  }
}

std::optional<std::span<const char>> packed_arguments(void** extra) {
  const char* start = nullptr;
  const std::size_t* bytes = nullptr;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) start = static_cast<char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = static_cast<std::size_t*>(extra[1]);
  }
  if (start == nullptr || bytes == nullptr) return std::nullopt;
  return std::span(start, *bytes);
}

}  // namespace

// Sizes are asked for at every launch: a handle can come to mean another kernel, and a remembered
// size would then read past an argument.
std::optional<std::vector<CUdeviceptr>> argument_words(CUfunction kernel, void** arguments,
                                                       void** extra) {
  std::vector<CUdeviceptr> words;
  if (const auto packed = packed_arguments(extra)) {
    add_words(packed->data(), packed->size(), words);
    return words;  // the driver refuses a launch that has both forms
  }
  if (cu().cuFuncGetParamInfo == nullptr || cu().cuKernelGetParamInfo == nullptr) {
    return std::nullopt;
  }
  std::size_t offset = 0;
  std::size_t bytes = 0;
  // A launch takes either kind of handle.
  const bool is_function = cu().cuFuncGetParamInfo(kernel, 0, &offset, &bytes) == CUDA_SUCCESS;
  const auto describe = [&](std::size_t index) {
    return is_function ? cu().cuFuncGetParamInfo(kernel, index, &offset, &bytes)
                       : cu().cuKernelGetParamInfo(reinterpret_cast<CUkernel>(kernel), index,
                                                   &offset, &bytes);
  };
  for (std::size_t index = 0; describe(index) == CUDA_SUCCESS; ++index) {
    if (arguments == nullptr) return std::nullopt;
    add_words(arguments[index], bytes, words);
  }
  return words;
}

}  // namespace headrace::driver
