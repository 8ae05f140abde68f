#include "accelerate/cache/zeroing.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "accelerate/cache/store.hpp"
#include "accelerate/settings.hpp"
#include "driver/api.hpp"
#include "driver/pointer.hpp"
#include "os/units.hpp"

namespace headrace::accelerate {
namespace {

// The driver places small blocks at multiples of this.
constexpr std::size_t small_block_alignment = 512;

// About what the driver takes to drop a page and make another.
constexpr std::chrono::microseconds patience_for_zeroing{100};

// In order of address, with those that touch or overlap made one.
std::vector<ledger::hole> joined(std::vector<ledger::hole> holes) {
  std::ranges::sort(holes, {}, &ledger::hole::address);
  std::vector<ledger::hole> all;
  for (const ledger::hole& next : holes) {
    const std::size_t offset = all.empty() ? 0 : next.address - all.back().address;
    if (all.empty() || offset > round_up(all.back().bytes, small_block_alignment)) {
      all.push_back(next);
    } else {
      all.back().bytes = std::max(all.back().bytes, offset + next.bytes);
    }
  }
  return all;
}

// 0 if the driver refuses.
CUdeviceptr borrow(const request& like, std::size_t bytes) {
  CUdeviceptr device = 0;
  void* host = nullptr;
  if (like.kind == block_kind::device) {
    return driver::cu().cuMemAlloc(&device, bytes) == CUDA_SUCCESS ? device : 0;
  }
  const CUresult result = driver::cu().cuMemHostAlloc(&host, bytes, like.flags);
  return result == CUDA_SUCCESS ? driver::address_of(host) : 0;
}

block borrowed_block(const request& like, CUdeviceptr address, std::size_t bytes) {
  const unsigned flags = like.kind == block_kind::pinned ? like.flags : 0;
  return {.asked = {like.context, like.kind, bytes, 0, flags},
          .address = address,
          .bytes = bytes,
          .buffer_id = driver::describe_pointer(address).buffer_id};
}

page_cleaning::result await_zeroing(context_state& context, std::uint64_t number) {
  const auto limit = std::chrono::steady_clock::now() + patience_for_zeroing;
  for (bool last_look = false;; last_look = std::chrono::steady_clock::now() > limit) {
    const auto ended = context.zeroing_ended();
    if (!ended) return page_cleaning::result::failed;
    if (*ended >= number) return page_cleaning::result::clean;
    if (last_look) return page_cleaning::result::late;
  }
}

}  // namespace

page_cleaning clean_page(context_state& context, const ledger::free_plan& plan) {
  const block& freed = plan.freed;
  const block_kind kind = freed.asked.kind;

  // A hole may be written only while it is ours, so allocate its size and see if we get its place.
  page_cleaning cleaning;
  bool all_ours = true;
  for (const ledger::hole& hole : joined(plan.holes)) {
    const CUdeviceptr address = all_ours ? borrow(freed.asked, hole.bytes) : 0;
    if (address != 0) cleaning.borrowed.push_back(borrowed_block(freed.asked, address, hole.bytes));
    all_ours = address == hole.address;
  }

  std::optional<std::uint64_t> last_zeroing;
  const auto zero = [&](const block& range) {
    if (kind == block_kind::pinned)
      return std::memset(driver::pointer_to(range.address), 0, range.bytes) != nullptr;
    last_zeroing = context.begin_zeroing(range.address, range.bytes);
    return last_zeroing.has_value();
  };
  if (all_ours && zero(freed) && std::ranges::all_of(cleaning.borrowed, zero)) {
    cleaning.state =
        last_zeroing ? await_zeroing(context, *last_zeroing) : page_cleaning::result::clean;
  }
  if (cleaning.state != page_cleaning::result::late) {
    for (const block& each : std::exchange(cleaning.borrowed, {})) driver_free(each.address, kind);
  }
  return cleaning;
}

std::optional<block> make_anchor(const block& neighbour) {
  const request& like = neighbour.asked;
  const CUdeviceptr address = borrow(like, small_block_alignment);
  if (address == neighbour.page()) return borrowed_block(like, address, small_block_alignment);
  if (address != 0) driver_free(address, like.kind);
  return std::nullopt;
}

zeroing_watch::zeroing_watch(context_state* context)
    : context_(context),
      bytes_(context != nullptr && !current_settings().no_self_check ? context->lone_zeroing_bytes()
                                                                     : 0) {}

zeroing_watch::~zeroing_watch() {
  if (bytes_ == 0) return;
  cache_referee(block_kind::device)
      .note_late_cost(bytes_, watch_.seconds(),
                      seconds_without_cache(context_->costs(), block_kind::device, bytes_));
}

}  // namespace headrace::accelerate
