#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace headrace::os {

/// Zeroed memory that forked children inherit and other processes can join. It is gone once its
/// last user is. It is System V memory, which takes no descriptor and is exempt from `ulimit -f`.
class shared_segment {
 public:
  /// Throws `std::system_error`.
  explicit shared_segment(std::size_t bytes);
  ~shared_segment();
  shared_segment(const shared_segment&) = delete;
  shared_segment& operator=(const shared_segment&) = delete;

  [[nodiscard]] void* data() const { return data_; }

  /// One word for `join`.
  [[nodiscard]] const std::string& address() const { return address_; }

  /// Maps a segment for good. Null if it is gone, or was made on another machine. Safe in a signal
  /// handler.
  static void* join(std::string_view address, std::size_t bytes) noexcept;

 private:
  void* data_ = nullptr;
  std::string address_;
};

/// A word in shared memory on which processes can wait for each other.
class shared_word {
 public:
  [[nodiscard]] std::uint32_t get() const { return value_.load(); }
  void set(std::uint32_t value) noexcept;

  /// False if the word still holds `old` after that long.
  bool await_change(std::uint32_t old, std::chrono::milliseconds patience) noexcept;

 private:
  std::atomic<std::uint32_t> value_;
};

}  // namespace headrace::os
