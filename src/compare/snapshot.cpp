#include "compare/snapshot.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <headrace/error.hpp>
#include <thread>

#include "compare/alignment.hpp"
#include "compare/evidence.hpp"
#include "compare/masking.hpp"
#include "os/units.hpp"
#include "text/format.hpp"

namespace headrace::compare {
namespace {

constexpr std::size_t largest_masked_bytes = 16 * mib;

// Fills `piece` unless the file ends first, so that a digest does not depend on how reads fall.
std::string_view read_piece(int descriptor, std::uint64_t offset, std::string& piece) {
  std::size_t filled = 0;
  while (filled < piece.size()) {
    const ssize_t count = pread(descriptor, &piece[filled], piece.size() - filled,
                                static_cast<off_t>(offset + filled));
    if (count < 0) throw error(fmt::format("cannot read a run's output: {}", std::strerror(errno)));
    if (count == 0) break;
    filled += count;
  }
  return {piece.data(), filled};
}

std::chrono::nanoseconds change_time(const struct stat& status) {
  return std::chrono::seconds(status.st_ctim.tv_sec) +
         std::chrono::nanoseconds(status.st_ctim.tv_nsec);
}

verdict judge_exactly(const std::vector<snapshot>& plain,
                      const std::vector<snapshot>& accelerated) {
  const auto is_usual = [&](const snapshot& each) { return each.equals(plain[0]); };
  if (!std::ranges::all_of(plain, is_usual)) {
    return {outcome::not_verified,
            "it already varies between plain runs, and is binary or too large to mask"};
  }
  const auto odd = std::ranges::find_if_not(accelerated, is_usual);
  if (odd == accelerated.end()) return {outcome::same, text::format_bytes(plain[0].size)};
  return weigh_change(plain.size(), accelerated.size(),
                      accelerated.size() - std::ranges::count_if(accelerated, is_usual),
                      odd->size == plain[0].size
                          ? "same size, other bytes"
                          : fmt::format("{} bytes became {}", text::format_count(plain[0].size),
                                        text::format_count(odd->size)));
}

}  // namespace

snapshot snapshot_store::take(int descriptor) {
  snapshot taken{.written = true};
  struct stat status{};
  if (fstat(descriptor, &status) == 0 &&
      static_cast<std::size_t>(status.st_size) <= largest_masked_bytes) {
    taken.kept_at = length_;
  }
  std::string buffer(64 * kib, '\0');
  while (true) {
    const std::string_view piece = read_piece(descriptor, taken.size, buffer);
    if (piece.empty()) return taken;
    taken.size += piece.size();
    taken.digest = taken.digest * 0x9E3779B97F4A7C15 + std::hash<std::string_view>()(piece);
    if (piece.find('\0') != std::string_view::npos) taken.kept_at.reset();
    if (!taken.kept_at) continue;
    write_scratch(file_, piece);
    length_ += piece.size();
  }
}

verdict snapshot_store::judge(const std::vector<snapshot>& plain,
                              const std::vector<snapshot>& accelerated,
                              std::string_view ours) const {
  if (!std::ranges::all_of(plain, &snapshot::written)) {
    return {outcome::not_verified, "not written by every plain run"};
  }
  const auto is_text = [](const snapshot& each) { return each.kept_at.has_value(); };
  const auto unless_all = [&](auto holds, const char* change) -> std::optional<verdict> {
    const std::size_t odd = accelerated.size() - std::ranges::count_if(accelerated, holds);
    if (odd == 0) return std::nullopt;
    return weigh_change(plain.size(), accelerated.size(), odd, change);
  };
  if (auto found = unless_all(&snapshot::written, "not written under run")) return *found;
  if (!std::ranges::all_of(plain, is_text)) return judge_exactly(plain, accelerated);
  if (auto found = unless_all(is_text, "text became binary or much larger")) return *found;

  const auto is_usual = [&](const snapshot& each) { return each.equals(plain[0]); };
  const bool all_alike =
      std::ranges::all_of(plain, is_usual) && std::ranges::all_of(accelerated, is_usual);
  run_texts texts(all_alike ? 1 : plain.size());
  for (const std::span<const snapshot> side : {std::span(plain), std::span(accelerated)}) {
    for (const snapshot& each : all_alike ? side.first(1) : side) {
      texts.add(file_, *each.kept_at, each.size);
    }
  }
  if (!ours.empty()) drop_lines_starting_with(ours, texts);
  return compare_texts(std::move(texts));
}

watched_file::watched_file(std::string path) : path_(std::move(path)) {
  using namespace std::chrono_literals;
  if (stat(path_.c_str(), &before_) != 0) return;
  // File times move in ticks, of a whole second on some file systems. A write in the same tick as
  // the last one would leave no trace.
  const std::chrono::nanoseconds tick = before_.st_ctim.tv_nsec == 0 ? 1020ms : 20ms;
  const auto age = std::chrono::system_clock::now().time_since_epoch() - change_time(before_);
  std::this_thread::sleep_for(std::min(tick, tick - age));
}

snapshot watched_file::take(snapshot_store& store) const {
  const os::file_descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat after{};
  if (!file || fstat(file.get(), &after) != 0 || !S_ISREG(after.st_mode)) return {};
  if (after.st_ino == before_.st_ino && change_time(after) == change_time(before_)) return {};
  return store.take(file.get());
}

}  // namespace headrace::compare
