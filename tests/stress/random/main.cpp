// stress_random SEED OPERATIONS: prints a log that depends on nothing else.
// See Note [The random program].

#include <cstdio>
#include <future>

#include "stress/random/worker.hpp"

namespace headrace::testing {
namespace {

constexpr int worker_count = 4;

// Rounds go in threes: one worker alone, then all of them twice, on each other's blocks.
constexpr int turns_in_three_rounds = 1 + 2 * worker_count;

void play_round(std::vector<worker>& workers, const round_plan& plan) {
  std::vector<std::future<std::string>> logs;
  for (int i = 0; i < worker_count; ++i) {
    if (plan.alone && i != plan.number % worker_count) continue;
    logs.push_back(std::async(std::launch::async, &worker::play, &workers[i], plan));
  }
  for (std::size_t i = 0; i < logs.size(); ++i) {
    std::printf("round %d, thread %zu\n%s", plan.number, i, logs[i].get().c_str());
  }
  for (int i = 1; i < worker_count; ++i) std::swap(workers[i - 1].blocks, workers[i].blocks);
}

// Ends with a reset, which finds blocks in the cache. Returns the number of operations.
long play_in_new_context(std::uint64_t seed, long operations, bool crowded) {
  const auto cu = look_up_driver(CU_GET_PROC_ADDRESS_LEGACY_STREAM);
  arena shared;
  must(cu.cuInit(0));
  must(cu.cuDevicePrimaryCtxRetain(&shared.context, 0));
  must(cu.cuCtxSetCurrent(shared.context));
  const kernels loaded = kernels::from(cu);
  shared.fill = loaded.function("fill");
  shared.add = loaded.function("add_value");
  shared.spin = loaded.function("spin");
  shared.checksum = loaded.function("checksum");
  shared.threads_to_fill = threads_to_fill_gpu(cu);
  std::vector<worker> workers;
  workers.reserve(worker_count);
  for (int i = 0; i < worker_count; ++i) {
    workers.emplace_back(shared, seed * worker_count + i, i == worker_count - 1);
  }

  // A short run could not otherwise count on meeting each rare operation.
  const bool is_short = operations < 20'000;
  round_plan plan{
      .operations = is_short ? 100 : 500, .boost = is_short ? 8 : 1, .crowded = crowded};
  long done = 0;
  for (; done < operations; done += turns_in_three_rounds * long{plan.operations}) {
    for (int i = 0; i < 3; ++i, ++plan.number) {
      plan.alone = i == 0;
      plan.keep_blocks = i == 1;
      play_round(workers, plan);
    }
  }
  must(cu.cuDevicePrimaryCtxReset(0));
  must(cu.cuDevicePrimaryCtxRelease(0));
  return done;
}

}  // namespace
}  // namespace headrace::testing

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: stress_random SEED OPERATIONS");
  const std::uint64_t seed = std::stoull(argv[1]);
  const long half = std::stol(argv[2]) / 2;
  long done = headrace::testing::play_in_new_context(2 * seed, half, false);
  done += headrace::testing::play_in_new_context(2 * seed + 1, half, true);
  std::printf("operations %ld\n", done);
} catch (const std::exception& error) {
  std::fprintf(stderr, "stress_random: %s\n", error.what());
  return 1;
}
