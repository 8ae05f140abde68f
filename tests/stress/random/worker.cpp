#include "stress/random/worker.hpp"

#include <cstring>

namespace headrace::testing {

// A whole page of the driver's, so that it is no small block's neighbour.
constexpr std::size_t sums_bytes = 2 * mib;

worker::worker(arena& shared, std::uint64_t seed, bool per_thread_stream)
    : arena_(shared),
      cu(look_up_driver(per_thread_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                          : CU_GET_PROC_ADDRESS_LEGACY_STREAM)),
      per_thread_stream_(per_thread_stream),
      random_(seed),
      source_(pageable_bytes),
      destination_(pageable_bytes) {
  for (int i = 1; i < stream_count; ++i) {
    must(cu.cuStreamCreate(&streams_[i], i == 1 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
  }
  must(cu.cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING));
  must(cu.cuMemAlloc(&sums_, sums_bytes));
  must(cu.cuMemsetD8(sums_, 0, sums_bytes));
  must(cu.cuCtxSynchronize());
  std::uint64_t word = random_();
  for (std::size_t at = 0; at < pageable_bytes; at += sizeof word) {
    word = word * 6364136223846793005 + 1;
    std::memcpy(&source_[at], &word, sizeof word);
  }
}

std::string worker::play(const round_plan& plan) {
  plan_ = plan;
  must(cu.cuCtxSetCurrent(arena_.context));
  for (int i = 0; i < plan.operations; ++i) step();
  const std::shared_lock among_others(arena_.floor);
  finish_round();
  return std::exchange(log_, {});
}

void worker::step() {
  enum trait { cheap, costly, exclusive };
  struct operation {
    void (worker::*perform)();
    std::size_t weight;
    trait kind = cheap;
  };
  // In ten thousand. The costly ones are rare enough for a million to take well under a minute.
  static constexpr operation operations[] = {
      {&worker::churn_device, 900},
      {&worker::churn_pinned, 30, costly},
      {&worker::set_bytes, 1400},
      {&worker::run_kernel, 2000},
      {&worker::fill_gpu, 40, costly},
      {&worker::check_block, 1600},
      {&worker::touch_pinned, 200},
      {&worker::query, 686},
      {&worker::wait_for_stream, 200},
      {&worker::wait_for_context, 10, exclusive},
      {&worker::copy_between_blocks, 1400},
      {&worker::copy_small, 1200},
      {&worker::copy_large, 50, costly},
      {&worker::copy_registered, 2, costly},
      {&worker::copy_to_untouched, 2, costly},
      {&worker::pass_bad_arguments, 130},
      {&worker::use_after_free, 60, exclusive},
      {&worker::capture_beside_others, 50, costly},
      {&worker::capture_alone, 40, exclusive},
  };
  const auto weight_of = [&](const operation& each) {
    return each.weight * (each.kind == cheap ? 1 : plan_.boost);
  };
  std::size_t total = 0;
  for (const operation& each : operations) total += weight_of(each);
  const operation* drawn = operations;
  for (std::size_t left = below(total); left >= weight_of(*drawn); ++drawn) {
    left -= weight_of(*drawn);
  }

  std::unique_lock alone(arena_.floor, std::defer_lock);
  std::shared_lock among_others(arena_.floor, std::defer_lock);
  {
    const std::lock_guard in_turn(arena_.turnstile);
    drawn->kind == exclusive ? alone.lock() : among_others.lock();
  }
  (this->*(blocks.empty() ? &worker::churn_device : drawn->perform))();
}

void worker::finish_round() {
  for (block& each : blocks) digest(each, "final");
  while (!plan_.keep_blocks && !blocks.empty()) {
    const block freed = take(any_block());
    note("free", freed.bytes, release(freed.address, freed.pinned));
  }
  for (CUstream stream : streams_) expect(cu.cuStreamSynchronize(stream));
  for (block& each : blocks) each.busy_on = -1;

  std::vector<std::uint32_t> sums(sum_labels_.size() + 1);
  expect(cu.cuMemcpyDtoHAsync(sums.data(), sums_, sums.size() * 4, streams_.back()));
  expect(cu.cuMemsetD32Async(sums_, 0, sums.size(), streams_.back()));
  expect(cu.cuStreamSynchronize(streams_.back()));
  for (std::size_t i = 0; i < sum_labels_.size(); ++i) note(sum_labels_[i].c_str(), sums[i]);
  sum_labels_.clear();
}

worker::span worker::any_span(std::size_t within, std::size_t longest) {
  const std::size_t most = std::min(within, longest);
  const std::size_t bytes = one_in(3) ? most : 1 + below(most);
  return {below(within - bytes + 1), bytes};
}

// Puts the stream behind the block's earlier work, in any of the ways that programs do.
CUstream worker::use(block& used, int stream, bool may_rely_on_legacy_order) {
  const int before = used.busy_on;
  // Not for pinned memory: the driver has been seen to read a tiny source ahead of the legacy
  // stream's work.
  const bool implied =
      may_rely_on_legacy_order && !used.pinned && !per_thread_stream_ && before + stream == 1;
  if (before >= 0 && before != stream && !implied) {
    if (one_in(8)) {
      settle(used);
    } else {
      expect(cu.cuEventRecord(event_, streams_[before]));
      expect(cu.cuStreamWaitEvent(streams_[stream], event_, 0));
    }
  }
  used.busy_on = stream;
  return streams_[stream];
}

void worker::settle(block& used) {
  if (used.busy_on >= 0) expect(cu.cuStreamSynchronize(streams_[used.busy_on]));
  used.busy_on = -1;
}

CUresult worker::launch(CUfunction kernel, std::size_t threads, CUstream stream,
                        std::initializer_list<void*> arguments) {
  const auto grid = static_cast<unsigned>(divide_up(std::max<std::size_t>(threads, 1), 256));
  return cu.cuLaunchKernel(kernel, grid, 1, 1, threads > 1 ? 256 : 1, 1, 1, 0, stream,
                           const_cast<void**>(arguments.begin()), nullptr);
}

void worker::digest(block& read, const char* label) {
  std::uint64_t words = read.bytes / 4;
  CUdeviceptr sum = sums_ + 4 * sum_labels_.size();
  sum_labels_.push_back(std::string(label) + ' ' + std::to_string(read.bytes));
  expect(launch(arena_.checksum, std::min<std::size_t>(words / 8, 16384), use(read, any_stream()),
                {&read.address, &words, &sum}));
}

std::uint64_t worker::hash(const std::byte* start, std::size_t bytes) {
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof word <= bytes; at += sizeof word) {
    std::memcpy(&word, start + at, sizeof word);
    sum_of_sums += sum += word;
  }
  for (; at < bytes; ++at) sum_of_sums += sum += std::to_integer<unsigned>(start[at]);
  return sum * 0x9e3779b97f4a7c15 + sum_of_sums;
}

}  // namespace headrace::testing
