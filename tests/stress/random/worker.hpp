#pragma once

// Note [The random program]
//
// Each worker draws operations from a generator of its own, on blocks and streams of its own, and
// logs every status and a digest of every result, but no address. So its log depends on the seed
// alone, however the threads interleave, and two runs can be compared line by line.
//
// Work is left in flight wherever CUDA allows it: device memory is digested by a kernel, whose
// answer is read at the end of the round, and blocks are freed while streams still use them.
// Some kernels fill the GPU, so that whatever else is queued on it has to wait for room.

#include <array>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <string>
#include <utility>
#include <vector>

#include "os/units.hpp"
#include "support/program_driver.hpp"

namespace headrace::testing {

/// What all workers share until the context is reset.
struct arena {
  CUcontext context = nullptr;
  CUfunction fill = nullptr;
  CUfunction add = nullptr;
  CUfunction spin = nullptr;
  CUfunction checksum = nullptr;
  std::uint64_t threads_to_fill = 0;

  /// Operations hold this shared. One whose outcome another thread could change, such as the use
  /// of a freed address or a global capture, holds it alone. The turnstile keeps it from starving.
  std::shared_mutex floor;
  std::mutex turnstile;
};

struct round_plan {
  int number = 0;
  int operations = 0;    ///< for each worker
  int boost = 1;         ///< how much more often than usual the costly operations are drawn
  bool crowded = false;  ///< small blocks may fill a page, and are then placed differently
  bool alone = false;    ///< one worker, so what a new small block holds can be compared too
  bool keep_blocks = false;
};

struct block {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  bool pinned = false;
  int busy_on = -1;  ///< the stream that used it last, until that has been waited for

  [[nodiscard]] std::byte* host() const {
    return static_cast<std::byte*>(driver::pointer_to(address));
  }
};

class worker {
 public:
  worker(arena& shared, std::uint64_t seed, bool per_thread_stream);

  /// Call on any thread. Returns the round's log.
  std::string play(const round_plan& plan);

  /// Idle between rounds, when they may be handed to another worker.
  std::vector<block> blocks;

 private:
  // Stream 0 is the default one, 1 is blocking and the others are not.
  static constexpr int stream_count = 4;
  static constexpr std::size_t pageable_bytes = 20 * mib;
  static constexpr std::size_t guard_bytes = 64;

  struct span {
    std::size_t offset;
    std::size_t bytes;
  };

  // worker.cpp
  void step();
  void finish_round();
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t times) { return below(times) == 0; }
  int any_stream() { return static_cast<int>(below(stream_count)); }
  span any_span(std::size_t within, std::size_t longest);
  CUstream use(block& used, int stream, bool may_rely_on_legacy_order = true);
  void settle(block& used);
  CUresult launch(CUfunction kernel, std::size_t threads, CUstream stream,
                  std::initializer_list<void*> arguments);
  void digest(block& read, const char* label);
  static std::uint64_t hash(const std::byte* start, std::size_t bytes);

  template <class... Numbers>
  void note(const char* label, Numbers... numbers) {
    log_ += label;
    ((log_ += ' ', log_ += std::to_string(numbers)), ...);
    log_ += '\n';
  }

  /// For calls that are not there to fail. The test looks for this line.
  void expect(CUresult result, const char* caller = __builtin_FUNCTION(),
              int line = __builtin_LINE()) {
    if (result != CUDA_SUCCESS) note((std::string("unexpected ") + caller).c_str(), line, result);
  }

  // memory.cpp
  std::size_t any_size(bool pinned);
  block* allocate(std::size_t bytes, bool pinned);
  block& any_block() { return blocks[below(blocks.size())]; }
  block& device_block(std::size_t at_least = 0);
  block take(block& listed);
  CUresult release(CUdeviceptr address, bool pinned);
  void churn_device();
  void churn_pinned();
  void set_bytes();
  void run_kernel();
  void fill_gpu();
  void check_block();
  void touch_pinned();
  void query();
  void wait_for_stream();
  void wait_for_context();

  // copies.cpp
  void copy_between_blocks();
  void copy_flat(block& device, span part);
  void copy_pitched(block& device, std::size_t bytes);
  void copy_small();
  void copy_large();
  void copy_registered();
  void copy_to_untouched();
  std::byte* pageable(bool source, std::size_t bytes);
  void after_copy(const char* label, CUresult result, bool upload, std::byte* host,
                  std::size_t bytes);

  // mistakes.cpp
  void misuse(const block& freed, CUstream stream);
  void use_after_free();
  void pass_bad_arguments();
  void capture(CUstreamCaptureMode mode, int stream, bool with_intruder);
  void intrude(block& bystander, std::size_t kept_size, CUstream captured);
  void capture_beside_others();
  void capture_alone();

  arena& arena_;
  const driver::entry_points cu;
  const bool per_thread_stream_;
  std::mt19937_64 random_;
  std::array<CUstream, stream_count> streams_{};
  CUevent event_ = nullptr;
  std::vector<std::byte> source_;
  std::vector<std::byte> destination_;
  CUdeviceptr sums_ = 0;  // a word for each digest of the round
  std::vector<std::string> sum_labels_;
  round_plan plan_;
  std::string log_;
};

}  // namespace headrace::testing
