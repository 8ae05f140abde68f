// A process starts the driver only once, so each sample of start-up takes a child of its own.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "driver/device_files.hpp"
#include "os/files.hpp"
#include "probe/steps.hpp"

namespace headrace::probe {
namespace {

constexpr int start_up_rounds = 5;

// Without persistence mode one start can take seconds.
constexpr double start_up_seconds = 3;

struct start_up_times {
  double init = 0;
  double context = 0;
  std::chrono::steady_clock::time_point leaving{};
  double exit = 0;  // only the parent can time this
};

enum class variant { plain, one_connection, quick_exit };

[[noreturn]] void time_own_start_up(const options& wanted, variant how, int result_file) {
  if (how == variant::one_connection) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  const driver::entry_points* cu = driver::try_cu();
  bool started = cu != nullptr;
  CUcontext context = nullptr;
  const start_up_times times{
      seconds_of([&] { started = started && cu->cuInit(0) == CUDA_SUCCESS; }), seconds_of([&] {
        started = started && cu->cuDevicePrimaryCtxRetain(&context, wanted.device) == CUDA_SUCCESS;
      }),
      std::chrono::steady_clock::now()};
  if (started) os::write_all(result_file, {reinterpret_cast<const char*>(&times), sizeof times});
  if (how == variant::quick_exit) driver::leave_device_files_to(wanted.keeper);
  _exit(0);
}

std::optional<start_up_times> time_a_child(const options& wanted, variant how) {
  const os::file_descriptor result = os::memory_file("start-up");
  const pid_t child = fork();
  if (child == 0) time_own_start_up(wanted, how, result.get());
  if (child > 0) waitpid(child, nullptr, 0);
  const auto gone = std::chrono::steady_clock::now();
  if (how == variant::quick_exit) driver::await_keepers();
  const std::string written = os::read_from_start(result.get());
  start_up_times times;
  if (written.size() != sizeof times) return std::nullopt;
  std::memcpy(&times, written.data(), sizeof times);
  times.exit = std::chrono::duration<double>(gone - times.leaving).count();
  return times;
}

double median_among(const std::vector<start_up_times>& children, double start_up_times::* part) {
  std::vector<double> samples(children.size());
  std::ranges::transform(children, samples.begin(), part);
  return median_of(std::move(samples));
}

}  // namespace

void measure_start_up(const sampler& clock, const options& wanted, machine::profile& costs) {
  std::vector<start_up_times> usual;
  std::vector<start_up_times> narrow;
  std::vector<start_up_times> quick;
  for (int round = 0; round < start_up_rounds; ++round) {
    const auto with_all = time_a_child(wanted, variant::plain);
    const auto with_one = with_all ? time_a_child(wanted, variant::one_connection) : std::nullopt;
    const auto quickly = with_one ? time_a_child(wanted, variant::quick_exit) : std::nullopt;
    if (!quickly) break;
    quick.push_back(*quickly);
    usual.push_back(*with_all);
    narrow.push_back(*with_one);
    if (clock.elapsed_seconds() > start_up_seconds) break;
  }
  if (usual.empty()) return;
  costs.context_seconds = median_among(usual, &start_up_times::context);
  costs.exit_seconds = median_among(usual, &start_up_times::exit);
  costs.one_connection_context_seconds = median_among(narrow, &start_up_times::context);
  costs.one_connection_exit_seconds = median_among(narrow, &start_up_times::exit);
  costs.quick_exit_seconds = median_among(quick, &start_up_times::exit);
  usual.insert(usual.end(), narrow.begin(), narrow.end());
  costs.init_seconds = median_among(usual, &start_up_times::init);
}

}  // namespace headrace::probe
