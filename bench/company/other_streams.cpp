// Scenarios in which the program's other streams and threads use the GPU meanwhile.

#include <array>
#include <latch>
#include <random>
#include <thread>

#include "gpu.hpp"
#include "scenarios.hpp"
#include "timing.hpp"

namespace company {
namespace {

constexpr cudaMemcpyKind up = cudaMemcpyHostToDevice;
constexpr cudaMemcpyKind down = cudaMemcpyDeviceToHost;

std::string name_of(cudaMemcpyKind way) { return way == up ? "up" : "down"; }

/// Buffers on both sides, and the stream that copies between them.
struct lane {
  word* host;
  word* device;
  cudaStream_t stream;

  void start(cudaMemcpyKind way, std::size_t bytes) const {
    check(way == up ? cudaMemcpyAsync(device, host, bytes, way, stream)
                    : cudaMemcpyAsync(host, device, bytes, way, stream));
  }

  void copy(cudaMemcpyKind way, std::size_t bytes) const {
    start(way, bytes);
    finish(stream);
  }
};

/// Times a free that has to wait for a kernel of 30 ms. A third of the way in, another thread
/// calls `launch`, whose kernel the driver's free does not wait for.
void time_overtaken_free(series& samples, cudaStream_t earlier, const action& launch) {
  word* block = device_block(16 * mib);
  occupy({}, 30ms, earlier);
  const std::jthread other([&] {
    std::this_thread::sleep_for(10ms);
    launch();
    check(cudaGetLastError());
  });
  samples.time([&] { check(cudaFree(block)); });
}

constexpr std::size_t uploading_threads = 4;
constexpr std::size_t piece_bytes = 24 * mib;

/// Each thread goes round `pieces` pieces of its lane's host memory. They never rest, so the speed
/// of all together follows from the mean time of a piece.
void measure_uploads(const std::string& label, const std::array<lane, uploading_threads>& lanes,
                     std::size_t pieces) {
  std::vector<series> of_thread(lanes.size(), series(label));
  std::latch warm(uploading_threads + 1);
  std::vector<std::jthread> threads(lanes.size());
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      std::size_t sent = 0;
      const auto send = [&] {
        lane piece = lanes[i];
        piece.host += sent++ % pieces * piece_bytes / sizeof(word);
        piece.copy(up, piece_bytes);
      };
      while (sent < 2) send();
      warm.arrive_and_wait();
      of_thread[i].time_for(2 * case_time, send);
    });
  }
  warm.arrive_and_wait();
  series all(label);
  threads.clear();
  for (const series& each : of_thread) all.absorb(each);
  all.report();
}

}  // namespace

void duplex() {
  constexpr std::size_t bulk_bytes = 512 * mib;
  load_inputs();
  std::vector<word> host = pageable_block(32 * mib);
  const lane pageable{host.data(), device_block(32 * mib), new_stream()};
  const lane bulk{pinned_block(bulk_bytes), device_block(bulk_bytes), new_stream()};

  for (const cudaMemcpyKind bulk_way : {down, up}) {
    const auto restart_bulk = [&] {
      finish(bulk.stream);
      bulk.start(bulk_way, bulk_bytes);
    };
    const auto beside_bulk = [&](cudaMemcpyKind way, std::size_t bytes) {
      const std::string label = std::to_string(bytes / mib) + " MiB " + name_of(way) +
                                " beside pinned " + name_of(bulk_way);
      measure(label, [&] { pageable.copy(way, bytes); }, restart_bulk);
    };
    for (const cudaMemcpyKind way : {up, down}) {
      beside_bulk(way, 4 * mib);
      if (way != bulk_way) beside_bulk(way, 32 * mib);
    }
  }
  finish_all();

  const grid spread = across_gpu();
  measure("up and kernel beside pinned down", [&] {
    bulk.start(down, bulk_bytes);
    pageable.start(up, 4 * mib);
    occupy(spread, 9ms, pageable.stream);
    finish_all();
  });

  const grid full = filling_gpu(10);
  const auto refill_gpu = [&] {
    finish(bulk.stream);
    occupy(full, 1ms, bulk.stream);
  };
  measure("4 MiB up beside a full GPU", [&] { pageable.copy(up, 4 * mib); }, refill_gpu);
  finish_all();
}

void free_beside() {
  load_inputs();
  series kernels("the 2 ms kernels themselves");
  {
    const std::jthread launcher([&](const std::stop_token& stop) {
      cudaStream_t stream = new_stream();
      const grid full = filling_gpu(4);
      while (!stop.stop_requested()) {
        kernels.time([&] {
          occupy(full, 500us, stream);
          finish(stream);
        });
      }
    });
    const auto rest = [] { std::this_thread::sleep_for(700us); };
    measure("allocate+free beside 2 ms kernels", [] { allocate_and_free(16 * mib); }, rest);
  }
  kernels.report();

  cudaStream_t earlier = new_stream();
  cudaStream_t later = new_stream();
  const grid full = filling_gpu(2);
  series frees("free before a 400 ms kernel");
  for (int left = scaled(2); left > 0; --left) {
    time_overtaken_free(frees, earlier, [&] { occupy(full, 200ms, later); });
    finish_all();
  }
  frees.report();
}

// The persistent kernel is dismissed only after the free, which therefore must not wait for it.
void free_hang() {
  auto* flags = reinterpret_cast<server_flags*>(pinned_block(4 * kib));
  flags->dismissed = 1;
  flags->timed_out = 0;
  // A kernel's first launch loads it, which waits for those that are running.
  serve({}, flags, 0s, nullptr);
  occupy({}, {});
  finish_all();
  cudaStream_t earlier = new_stream();
  cudaStream_t later = new_stream();
  const grid full = filling_gpu(1);
  allocate_and_free(16 * mib);

  series frees("free before a persistent kernel");
  for (int left = scaled(3); left > 0 && flags->timed_out == 0; --left) {
    flags->dismissed = 0;
    time_overtaken_free(frees, earlier, [&] { serve(full, flags, 1500ms, later); });
    flags->dismissed = 1;
    finish_all();
  }
  frees.report();
  if (flags->timed_out != 0) report_hang("a free waited until a later kernel timed out");
}

// Thrust's frees wait for another thread's small kernels, and no two events are of one size.
void thrust_neighbour() {
  constexpr std::size_t most_points = 256 * kib;
  constexpr std::size_t cell_count = 4 * kib;
  word* points = device_block(most_points * sizeof(word));
  word* cells = device_block(cell_count * sizeof(word));
  cudaStream_t stream = new_stream();
  std::minstd_rand random;
  const auto process_event = [&] {
    const std::size_t count = most_points - random() % (most_points / 2);
    scramble({1024, 256}, points, count, random(), 2, stream);
    sort_unique_and_scan(points, count, stream);
    increment({1024, 256}, points, count, stream);
  };
  process_event();
  finish(stream);

  const std::jthread other([&](const std::stop_token& stop) {
    cudaStream_t own = new_stream();
    while (!stop.stop_requested()) {
      scramble({cell_count / 256, 256}, cells, cell_count, 0, 40'000, own);
      finish(own);
    }
  });
  series events("sort, unique and scan");
  for (int left = scaled(200); left > 0; --left) events.time(process_event);
  finish(stream);
  events.report();
}

void upload_threads() {
  constexpr std::size_t pieces = 4;  // together, more than the processor's cache holds
  std::array<std::vector<word>, uploading_threads> hosts;
  std::array<lane, uploading_threads> pageable{};
  std::array<lane, uploading_threads> pinned{};
  for (std::size_t i = 0; i < uploading_threads; ++i) {
    hosts[i] = pageable_block(pieces * piece_bytes);
    pageable[i] = {hosts[i].data(), device_block(piece_bytes), new_stream()};
    pinned[i] = {pinned_block(piece_bytes), pageable[i].device, pageable[i].stream};
  }
  load_inputs();
  measure_uploads("24 MiB pinned", pinned, 1);
  measure_uploads("24 MiB, a stream each", pageable, pieces);
  for (lane& each : pageable) each.stream = nullptr;
  measure_uploads("24 MiB, default stream", pageable, pieces);
}

}  // namespace company
