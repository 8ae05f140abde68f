#include "library/copies/scatter_kernel.hpp"

#include <array>

#include "driver/api.hpp"
#include "os/units.hpp"

namespace headrace::library {
namespace {

// PTX, which the driver compiles, so that the library needs neither nvcc nor the CUDA runtime.
// Each copy is a head of single bytes up to a 16-byte boundary, whole vectors, and a tail.
constexpr const char* scatter_ptx = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry headrace_scatter(.param .u64 items, .param .u32 count) {
  .reg .pred %stop;
  .reg .b32 %item, %count, %lane, %warp, %warps, %x, %y, %z, %w;
  .reg .b64 %entry, %from, %to, %bytes, %first, %head, %tail, %at, %skew, %source, %target;

  mov.u32 %item, %ctaid.x;
  mov.u32 %warps, %ntid.y;
  mov.u32 %warp, %tid.y;
  mad.lo.u32 %item, %item, %warps, %warp;
  ld.param.u32 %count, [count];
  setp.ge.u32 %stop, %item, %count;
  @%stop bra DONE;

  ld.param.u64 %entry, [items];
  mad.wide.u32 %entry, %item, 24, %entry;
  ld.global.u64 %from, [%entry];
  ld.global.u64 %to, [%entry+8];
  ld.global.u64 %bytes, [%entry+16];
  mov.u32 %lane, %tid.x;
  cvt.u64.u32 %first, %lane;

  neg.s64 %head, %to;
  and.b64 %head, %head, 15;
  min.u64 %head, %head, %bytes;
  xor.b64 %skew, %from, %to;
  and.b64 %skew, %skew, 15;
  setp.ne.u64 %stop, %skew, 0;
  selp.b64 %head, %bytes, %head, %stop;
  sub.u64 %tail, %bytes, %head;
  and.b64 %tail, %tail, -16;
  add.u64 %tail, %tail, %head;

  mov.u64 %at, %first;
HEAD:
  setp.ge.u64 %stop, %at, %head;
  @%stop bra HEAD_END;
  add.u64 %source, %from, %at;
  add.u64 %target, %to, %at;
  ld.global.u8 %x, [%source];
  st.global.u8 [%target], %x;
  add.u64 %at, %at, 32;
  bra HEAD;
HEAD_END:

  mad.wide.u32 %at, %lane, 16, %head;
VECTORS:
  setp.ge.u64 %stop, %at, %tail;
  @%stop bra VECTORS_END;
  add.u64 %source, %from, %at;
  add.u64 %target, %to, %at;
  ld.global.v4.u32 {%x, %y, %z, %w}, [%source];
  st.global.v4.u32 [%target], {%x, %y, %z, %w};
  add.u64 %at, %at, 512;
  bra VECTORS;
VECTORS_END:

  add.u64 %at, %tail, %first;
  setp.ge.u64 %stop, %at, %bytes;
  @%stop bra DONE;
  add.u64 %source, %from, %at;
  add.u64 %target, %to, %at;
  ld.global.u8 %x, [%source];
  st.global.u8 [%target], %x;
DONE:
  ret;
}
)";

static_assert(sizeof(scatter_item) == 24);

}  // namespace

scatter_kernel::scatter_kernel() {
  CUmodule module = nullptr;  // goes with its context
  if (driver::cu().cuModuleLoadData(&module, scatter_ptx) != CUDA_SUCCESS ||
      driver::cu().cuModuleGetFunction(&function_, module, "headrace_scatter") != CUDA_SUCCESS) {
    function_ = nullptr;
  }
}

void scatter_kernel::launch(const scatter_item* items, std::uint32_t count, CUstream stream) const {
  constexpr unsigned warps = 8;
  std::array<void*, 2> arguments{&items, &count};
  driver::check(driver::cu().cuLaunchKernel(function_, divide_up(count, warps), 1, 1, 32, warps, 1,
                                            0, stream, arguments.data(), nullptr),
                "launching a batch of copies");
}

}  // namespace headrace::library
