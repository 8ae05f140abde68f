#include "record/managed_blocks.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "driver/api.hpp"
#include "driver/launch_arguments.hpp"
#include "record/devices.hpp"
#include "record/session.hpp"

namespace headrace::record {
namespace {

struct managed_block {
  std::size_t bytes;
  bool global;
};

struct managed_table {
  std::atomic<bool> used{false};
  std::mutex lock;  // guards `blocks`
  std::map<CUdeviceptr, managed_block> blocks;
};

managed_table& managed() {
  static auto* const table = new managed_table;
  return *table;
}

}  // namespace

void note_managed_block(CUdeviceptr start, std::size_t bytes, bool attached_globally) {
  if (!lacks_concurrent_managed_access()) return;
  if (!managed().used.exchange(true) && driver::cu().cuFuncGetParamInfo == nullptr) {
    session::get().write(trace::gap_record(
        {"managed-idle", "drivers before CUDA 12.4 do not describe a kernel's arguments"}));
  }
  const std::scoped_lock guard(managed().lock);
  managed().blocks[start] = {bytes, attached_globally};
}

void note_managed_attachment(CUdeviceptr start, bool globally) {
  const std::scoped_lock guard(managed().lock);
  const auto block = managed().blocks.find(start);
  if (block != managed().blocks.end()) block->second.global = globally;
}

void forget_managed_block(CUdeviceptr start) {
  if (!managed().used) return;
  const std::scoped_lock guard(managed().lock);
  managed().blocks.erase(start);
}

void forget_managed_blocks() {
  const std::scoped_lock guard(managed().lock);
  managed().blocks.clear();
}

std::uint64_t idle_managed_bytes(CUfunction kernel, void** arguments) {
  if (!managed().used) return 0;
  auto words = driver::argument_words(kernel, arguments);
  if (!words) return 0;
  std::ranges::sort(*words);
  std::uint64_t idle = 0;
  const std::scoped_lock guard(managed().lock);
  for (const auto& [start, block] : managed().blocks) {
    const auto nearest = std::ranges::lower_bound(*words, start);
    const bool given = nearest != words->end() && *nearest - start < block.bytes;
    if (block.global && !given) idle += block.bytes;
  }
  return idle;
}

}  // namespace headrace::record
