#include "machine/profile.hpp"
#include "os/units.hpp"

namespace headrace::machine {
namespace {

// Times from speeds in GB/s, at 400 kB, 4 MiB, 16 MiB, 64 MiB, 256 MiB and 1 GiB.
curve copy_curve(double latency, const double (&speeds)[6]) {
  constexpr std::uint64_t sizes[] = {400'000, 4 * mib, 16 * mib, 64 * mib, 256 * mib, gib};
  curve times{{{64, latency}}};
  for (int i = 0; i < 6; ++i) {
    times.points.push_back({sizes[i], static_cast<double>(sizes[i]) / (speeds[i] * 1e9)});
  }
  return times;
}

profile make_typical() {
  return {
      .gpu_name = "a typical PCIe 5 server GPU",
      .driver_version = 13000,
      .cores = 16,
      .init_seconds = 0.101,
      .context_seconds = 0.103,
      .one_connection_context_seconds = 0.049,
      .exit_seconds = 0.082,
      .one_connection_exit_seconds = 0.050,
      .quick_exit_seconds = 0.025,
      .device_alloc = {{{mib, 2.2e-6}, {2 * mib, 85e-6}, {16 * mib, 95e-6}, {gib, 700e-6}}},
      .device_zeroing = {{{4 * kib, 8e-6}, {16 * mib, 18e-6}, {gib, 270e-6}}},
      .driver_pin = {{{2 * mib, 1.1e-3}, {gib, 0.6}}},
      .driver_unpin = {{{2 * mib, 0.4e-3}, {gib, 0.16}}},
      .fast_pin = {{{2 * mib, 0.8e-3}, {64 * mib, 4e-3}, {gib, 0.055}}},
      .fast_unpin = {{{2 * mib, 0.2e-3}, {gib, 0.024}}},
      .host_zeroing = {{{4 * kib, 0.5e-6}, {mib, 50e-6}, {16 * mib, 0.38e-3}, {gib, 0.017}}},
      .engine_setup_seconds = 0.005,
      .upload = {.pinned = copy_curve(6e-6, {24, 48, 52, 54, 55, 55}),
                 .pageable = copy_curve(6e-6, {4.4, 5.6, 6.0, 6.3, 6.3, 6.5}),
                 .staged = {{2, copy_curve(30e-6, {4.4, 12, 13, 14, 14, 14})},
                            {4, copy_curve(30e-6, {4.4, 19, 23, 25, 25, 25})},
                            {12, copy_curve(30e-6, {4.4, 21, 29, 36, 44, 46})}}},
      .download = {.pinned = copy_curve(9e-6, {24, 49, 53, 54, 55, 55}),
                   .pageable = copy_curve(9e-6, {7.2, 9.5, 10, 10.5, 11, 11}),
                   .staged = {{2, copy_curve(30e-6, {6.6, 16, 19, 19, 19, 19})},
                              {4, copy_curve(30e-6, {6.6, 22, 32, 35, 35, 35})},
                              {12, copy_curve(30e-6, {6.6, 24, 33, 45, 51, 53})}}},
      .pageable_untouched_download = {{{4 * kib, 12e-6}, {gib, 0.97}}},
      .staged_untouched_download = {{{4 * kib, 40e-6}, {gib, 0.095}}},
  };
}

}  // namespace

const profile& typical_profile() {
  // Never destroyed: hooks are still called from the program's static destructors.
  static const profile* const typical = new profile(make_typical());
  return *typical;
}

}  // namespace headrace::machine
