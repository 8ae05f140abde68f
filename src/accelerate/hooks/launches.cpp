// Work of unbounded length, and stream captures. See Note [Staying out of the program's way].

#include "accelerate/activity.hpp"
#include "accelerate/cache/disguise.hpp"
#include "accelerate/cache/zeroing.hpp"
#include "accelerate/launch_hold.hpp"
#include "accelerate/prefetch.hpp"
#include "driver/scopes.hpp"
#include "interpose/capture_hooks.hpp"
#include "interpose/hook.hpp"

namespace headrace::accelerate {
namespace {

template <class Call, class... Arguments>
CUresult submit_to(CUstream stream, const Call& real, Arguments... arguments) {
  launch_hold::wait_before_launch(stream);
  const submission under_way;
  return with_room(real, arguments...);
}

constexpr auto on_submit = [](const auto& real, auto... arguments) {
  CUstream stream = nullptr;
  if constexpr ((std::is_same_v<decltype(arguments), CUstream> || ...)) {
    stream = real.stream(std::get<CUstream>(std::tuple(arguments...)));
  }
  return submit_to(stream, real, arguments...);
};

// See Note [Zeroing]. The later form names its context, or null for the current one.
constexpr auto on_wait_for_context = [](const auto& real, auto... named) {
  if (!any_block_kept) return real(named...);
  const bool watched =
      !must_pass_through() && ((named == nullptr || named == driver::current_context()) && ...);
  const auto context = watched ? find_context(driver::current_context()) : nullptr;
  const zeroing_watch ours(context.get());
  return real(named...);
};

// Its arguments end with the stream, the kernel's arguments and, unless it is cooperative, `extra`.
constexpr auto on_launch = [](const auto& real, CUfunction function, auto... rest) {
  const std::tuple given(rest..., nullptr);
  prefetch_for_launch(function, std::get<8>(given), std::get<9>(given),
                      real.stream(std::get<7>(given)));
  return on_submit(real, function, rest...);
};

constexpr auto on_configured_launch = [](const auto& real, const CUlaunchConfig* config,
                                         CUfunction function, void** arguments, void** extra) {
  if (config == nullptr) return real(config, function, arguments, extra);
  CUstream stream = real.stream(config->hStream);
  prefetch_for_launch(function, arguments, extra, stream);
  return submit_to(stream, real, config, function, arguments, extra);
};

constexpr auto on_wait_for_value = [](const auto& real, CUstream stream, CUdeviceptr address,
                                      auto... rest) {
  return on_submit(real, stream, as_driver_should_see(address), rest...);
};

}  // namespace

HEADRACE_STREAM_HOOK(cuLaunchKernel, , _ptsz, 4000, 11, on_launch)
HEADRACE_STREAM_HOOK(cuLaunchKernelEx, , _ptsz, 11060, 4, on_configured_launch)
HEADRACE_STREAM_HOOK(cuLaunchCooperativeKernel, , _ptsz, 9000, 10, on_launch)
HEADRACE_STREAM_HOOK(cuGraphLaunch, , _ptsz, 10000, 2, on_submit)
HEADRACE_STREAM_HOOK(cuLaunchHostFunc, , _ptsz, 10000, 3, on_submit)
HEADRACE_STREAM_HOOK_AS(cuLaunchHostFunc, _v2, 13010, driver::launch_host_function_v2, 4, on_submit)
HEADRACE_STREAM_HOOK(cuStreamAddCallback, , _ptsz, 5000, 4, on_submit)
HEADRACE_STREAM_HOOK(cuStreamWaitValue32, _v2, _ptsz, 11070, 4, on_wait_for_value)
HEADRACE_STREAM_HOOK(cuStreamWaitValue64, _v2, _ptsz, 11070, 4, on_wait_for_value)
HEADRACE_STREAM_HOOK(cuStreamBatchMemOp, _v2, _ptsz, 11070, 4, on_submit)
HEADRACE_STREAM_HOOK(cuWaitExternalSemaphoresAsync, , _ptsz, 10000, 4, on_submit)

HEADRACE_HOOK(cuCtxSynchronize, , 2000, 0, on_wait_for_context)
HEADRACE_HOOK_AS(cuCtxSynchronize_v2, "cuCtxSynchronize", 13000, false, driver::function<CUcontext>,
                 1, on_wait_for_context)

// The event may be another context's or another process's.
HEADRACE_STREAM_HOOK(cuStreamWaitEvent, , _ptsz, 3020, 3, on_submit)
HEADRACE_HOOK(cuCtxWaitEvent, , 12050, 2, on_submit)

// Older forms, which the driver still serves.
HEADRACE_STREAM_HOOK(cuStreamWaitValue32, , _ptsz, 8000, 4, on_wait_for_value)
HEADRACE_STREAM_HOOK(cuStreamWaitValue64, , _ptsz, 9000, 4, on_wait_for_value)
HEADRACE_STREAM_HOOK(cuStreamBatchMemOp, , _ptsz, 8000, 4, on_submit)
HEADRACE_HOOK(cuLaunch, , 2000, 1, on_submit)
HEADRACE_HOOK(cuLaunchGrid, , 2000, 3, on_submit)
HEADRACE_HOOK(cuLaunchGridAsync, , 2000, 4, on_submit)
HEADRACE_HOOK(cuLaunchCooperativeKernelMultiDevice, , 9000, 3, on_submit)

}  // namespace headrace::accelerate
