#include "os/shared_segment.hpp"

#include <linux/futex.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstring>
#include <system_error>

namespace headrace::os {
namespace {

// Follows the data. A segment's number alone may name someone else's on another machine.
using segment_stamp = std::int64_t;

char* attach_segment(int id) {
  void* memory = shmat(id, nullptr, 0);
  return reinterpret_cast<std::intptr_t>(memory) != -1 ? static_cast<char*>(memory) : nullptr;
}

}  // namespace

shared_segment::shared_segment(std::size_t bytes) {
  const int id = shmget(IPC_PRIVATE, bytes + sizeof(segment_stamp), 0600);
  char* memory = id >= 0 ? attach_segment(id) : nullptr;
  const int failure = errno;
  if (id >= 0) shmctl(id, IPC_RMID, nullptr);  // Linux lets others attach until the last one leaves
  if (memory == nullptr) {
    throw std::system_error(failure, std::generic_category(), "no shared memory");
  }
  const segment_stamp stamp = std::chrono::system_clock::now().time_since_epoch().count();
  std::memcpy(memory + bytes, &stamp, sizeof stamp);
  data_ = memory;
  address_ = std::to_string(id) + ":" + std::to_string(stamp);
}

shared_segment::~shared_segment() { shmdt(data_); }

void* shared_segment::join(std::string_view address, std::size_t bytes) noexcept {
  int id = -1;
  segment_stamp stamp = 0;
  const char* colon = std::from_chars(address.begin(), address.end(), id).ptr;
  if (colon == address.end()) return nullptr;
  std::from_chars(colon + 1, address.end(), stamp);
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != bytes + sizeof stamp) {
    return nullptr;
  }
  char* memory = attach_segment(id);
  if (memory == nullptr || std::memcmp(memory + bytes, &stamp, sizeof stamp) == 0) return memory;
  shmdt(memory);
  return nullptr;
}

void shared_word::set(std::uint32_t value) noexcept {
  value_ = value;
  syscall(SYS_futex, &value_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

bool shared_word::await_change(std::uint32_t old, std::chrono::milliseconds patience) noexcept {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (value_ == old) {
    const std::chrono::nanoseconds left = deadline - std::chrono::steady_clock::now();
    if (left.count() <= 0) return false;
    const timespec timeout{left.count() / 1'000'000'000, left.count() % 1'000'000'000};
    syscall(SYS_futex, &value_, FUTEX_WAIT, old, &timeout, nullptr, 0);
  }
  return true;
}

}  // namespace headrace::os
