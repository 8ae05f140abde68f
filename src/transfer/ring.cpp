#include "transfer/ring.hpp"

#include <algorithm>
#include <cassert>

#include "driver/pointer.hpp"
#include "os/threads.hpp"
#include "os/workers.hpp"

namespace headrace::transfer {
namespace {

constexpr std::uint64_t downloads_before_widening = 16;

// As many as a first short copy uses.
constexpr int workers_started_ahead = 7;

}  // namespace

ring::lease::~lease() {
  if (!from_) return;
  {
    const std::lock_guard lock(from_->mutex_);
    for (std::size_t i = 0; i < count_; ++i) {
      part& lent = from_->parts_[parts_[i]];
      assert(lent.now == state::lent);
      lent.now = lent.pinned ? state::free : state::absent;
    }
    --from_->borrowers_;
  }
  from_->returned_.notify_all();
}

std::byte* ring::lease::at(std::size_t offset) const {
  assert(offset < size());
  return from_->parts_[parts_[offset / part_bytes]].pinned.data() + offset % part_bytes;
}

void ring::touch_part(part& made) {
  std::unique_lock lock(mutex_);
  if (made.now != state::absent) return;
  made.now = state::being_touched;
  lock.unlock();
  made.mapping = os::huge_mapping(part_bytes, os::on_fork::hide);
  if (made.mapping) {
    if (node_) os::prefer_node(made.mapping.data(), part_bytes, *node_);
    os::touch_pages(made.mapping.data(), part_bytes, os::on_fork::hide);
  }
  lock.lock();
  made.now = made.mapping ? state::touched : state::absent;
}

void ring::touch(std::size_t parts) {
  {
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(parts_.begin(), parts_.begin() + parts, state::absent, &part::now) ==
        0) {
      return;
    }
  }
  os::for_each_piece(parts, 1, static_cast<int>(parts),
                     [&](std::size_t index, std::size_t) { touch_part(parts_[index]); });
}

void ring::touch_in_background(std::size_t parts) {
  {
    const std::lock_guard lock(mutex_);
    if (parts <= parts_ordered_) return;
    parts_ordered_ = parts;
  }
  struct order {
    std::shared_ptr<ring> whose;
    std::size_t parts;
  };
  const auto carry_out = [](void* given) -> void* {
    const std::unique_ptr<order> own(static_cast<order*>(given));
    for (std::size_t i = 0; i < own->parts; ++i) own->whose->touch_part(own->whose->parts_[i]);
    os::start_workers(workers_started_ahead, 1,
                      std::min(os::usable_cores(), workers_started_ahead + 1));
    return nullptr;
  };
  auto* const placed = new order{shared_from_this(), parts};
  if (!os::start_background_thread("headrace-ring", carry_out, placed)) delete placed;
}

bool ring::has_touched_parts() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(parts_, [](const part& each) { return each.now >= state::touched; });
}

std::size_t ring::fair_share() {
  const auto now = std::chrono::steady_clock::now();
  if (borrowers_ >= most_borrowers_ ||
      now - most_borrowers_seen_ > std::chrono::milliseconds(100)) {
    most_borrowers_ = borrowers_;
    most_borrowers_seen_ = now;
  }
  return std::max<std::size_t>(most_parts / most_borrowers_, 1);
}

ring::part* ring::next_to_lend() {
  part* best = nullptr;
  const auto rank = [&](const part& each) {
    return std::pair(each.now == state::touched, each.last_lent);
  };
  for (part& each : parts_) {
    if (each.now != state::free && each.now != state::touched) continue;
    if (best == nullptr || rank(each) < rank(*best)) best = &each;
  }
  return best;
}

ring::lease ring::borrow(std::size_t bytes) {
  lease loan;
  std::unique_lock lock(mutex_);
  loan.from_ = shared_from_this();
  ++borrowers_;
  const std::size_t wanted = std::min(divide_up(bytes, part_bytes), fair_share());
  returned_.wait(lock, [&] {
    return next_to_lend() != nullptr || std::ranges::count(parts_, state::lent, &part::now) == 0;
  });
  ++loans_;
  while (loan.count_ < wanted) {
    part* const next = next_to_lend();
    if (next == nullptr) break;
    next->now = state::lent;
    next->last_lent = loans_;
    loan.parts_[loan.count_++] = static_cast<std::size_t>(next - parts_.data());
  }
  lock.unlock();

  for (std::size_t i = 0; i < loan.count_; ++i) {
    part& lent = parts_[loan.parts_[i]];
    if (lent.pinned) continue;
    lent.pinned = pinned_block::try_register(std::move(lent.mapping), part_bytes, 0);
    if (!lent.pinned) return {};
    const auto id = driver::describe_pointer(lent.pinned.data()).buffer_id;
    const std::lock_guard noting(mutex_);
    witness_ = driver::address_of(lent.pinned.data());
    witness_id_ = id;
  }
  return loan;
}

void ring::widen_rotation() {
  std::unique_lock lock(mutex_);
  const bool due = ++downloads_ >= downloads_before_widening && most_borrowers_ <= 1 &&
                   std::ranges::count(parts_, state::touched, &part::now) > 0;
  lock.unlock();
  if (due) borrow(most_parts * part_bytes);
}

bool ring::is_alive() const {
  std::unique_lock lock(mutex_);
  const auto [address, id] = std::pair(witness_, witness_id_);
  lock.unlock();
  return address == 0 || driver::describe_pointer(address).buffer_id == id;
}

}  // namespace headrace::transfer
