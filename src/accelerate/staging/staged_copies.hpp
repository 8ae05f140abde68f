#pragma once

// Offers the program's copies to the copy engine. Each returns nothing if the copy is still to be
// made.

#include "driver/pitched_copy.hpp"
#include "transfer/engine.hpp"

namespace headrace::accelerate {

struct copy_order {
  CUstream stream;
  bool asynchronous;
  std::function<CUresult()> by_driver;
};

std::optional<CUresult> stage(const transfer::copy_job& work, const copy_order& order);

/// For a call that leaves the direction to the pointers.
std::optional<CUresult> stage(CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                              const copy_order& order);

/// A volume is staged only if its rows are evenly spaced.
std::optional<CUresult> stage(const driver::pitched_copy& copy, const copy_order& order);

}  // namespace headrace::accelerate
