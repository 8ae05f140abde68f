#include "accelerate/cache/ledger.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "os/units.hpp"

namespace headrace::accelerate {
namespace {

// Beyond this, zeroing a page's holes costs as much as a new page.
constexpr std::size_t most_holes = 6;

// A page that is held by a block whose size does not come back serves only blocks that fit behind
// it.
constexpr std::size_t most_pages_for_any_size = 4;
constexpr std::size_t largest_holder_for_any_size = mib;

std::size_t footprint(const block& held) {
  if (held.is_pooled()) return policy::pool_footprint(held.bytes);
  return held.parked ? 0 : round_up(held.bytes, machine::driver_page_bytes);
}

std::size_t slack_of(const block& pooled) {
  return footprint(pooled) - policy::pool_footprint(pooled.used);
}

std::uint64_t hash_of(const request& asked) {
  std::uint64_t hash = 0;
  for (const std::uint64_t part :
       {std::uint64_t{asked.width}, std::uint64_t{asked.rows}, std::uint64_t{asked.layout.depth},
        std::uint64_t{asked.layout.format},
        std::uint64_t{asked.flags} << 1U | (asked.kind == block_kind::pinned ? 1U : 0U)}) {
    hash = (hash ^ hash >> 29U ^ part) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

std::uint32_t mark_of(std::uint64_t hash) { return static_cast<std::uint32_t>(hash >> 20U) | 1U; }

template <class Map>
auto holder_of(Map& blocks, CUdeviceptr address) {
  auto found = blocks.upper_bound(address);
  if (found == blocks.begin()) return blocks.end();
  --found;
  const std::size_t extent = found->second.asked.is_array() ? 1 : found->second.bytes;
  return address - found->first < extent ? found : blocks.end();
}

}  // namespace

void ledger::page::add_hole(const block& freed) {
  spoiled = spoiled || !freed.keepable;
  if (spoiled) return;
  for (hole& each : holes) {
    if (freed.address == each.address) each.bytes = std::max(each.bytes, freed.bytes);
    if (freed.address >= each.address && freed.address + freed.bytes <= each.address + each.bytes) {
      return;
    }
  }
  holes.push_back({freed.address, freed.bytes});
  spoiled = holes.size() > most_holes;
}

void ledger::note_free(const request& asked, int repeats, time_point now) {
  const std::uint64_t hash = hash_of(asked);
  past_frees_[hash >> 52U] = {mark_of(hash), repeats, now};
}

int ledger::repeats_of(const request& asked, time_point now) const {
  const std::uint64_t hash = hash_of(asked);
  const past_free& last = past_frees_[hash >> 52U];
  return last.mark == mark_of(hash) ? policy::repeats_after(last.repeats, now - last.when) : 0;
}

void ledger::make_live(const block& allocated) {
  assert(!live_.contains(allocated.address) && !kept_.contains(allocated.address));
  if (spare_node_) {
    spare_node_.key() = allocated.address;
    spare_node_.mapped() = {allocated};
    live_.insert(std::move(spare_node_));
  } else {
    live_[allocated.address] = {allocated};
  }
  ++calls_;
  if (allocated.shares_page()) ++pages_[allocated.page()].live;
  if (allocated.is_pooled()) {
    policy::pool_account& held = account_for(allocated);
    held.live += policy::pool_footprint(allocated.used);
    held.most_live = std::max(held.most_live, held.live);
    held.slack += slack_of(allocated);
  }
  if (allocated.asked.kind != block_kind::pinned) return;
  live_pinned_ += allocated.bytes;
  most_live_pinned_ = std::max(most_live_pinned_, live_pinned_);
}

std::optional<ledger::live_block> ledger::end_life(CUdeviceptr address) {
  auto entry = live_.extract(address);
  if (!entry) return std::nullopt;
  spare_node_ = std::move(entry);
  const live_block& ended = spare_node_.mapped();
  ++calls_;
  if (ended.shares_page()) {
    assert(pages_.at(ended.page()).live > 0);
    --pages_[ended.page()].live;
  }
  if (ended.is_pooled()) {
    policy::pool_account& held = account_for(ended);
    held.live -= policy::pool_footprint(ended.used);
    held.slack -= slack_of(ended);
  }
  if (ended.asked.kind == block_kind::pinned) live_pinned_ -= ended.bytes;
  return ended;
}

bool ledger::add(block allocated, unsigned long long page_id, time_point now) {
  // Anything that we list here was freed behind our back.
  forget(allocated.address);
  if (const auto stale = holder_of(kept_, allocated.address); stale != kept_.end()) unkeep(stale);

  allocated.repeats = repeats_of(allocated.asked, now);
  make_live(allocated);
  if (!allocated.shares_page()) return false;
  page& home = pages_[allocated.page()];
  if (home.live == 1 && !home.is_held()) {
    if (allocated.address != allocated.page()) {
      home.spoiled = true;  // something that we do not know of holds the page
    } else if (page_id == 0 || page_id != home.id) {
      home = {.id = page_id, .live = 1};
    }
    home.repeated = repeats_of({.kind = allocated.asked.kind}, now) > 0;
  }
  home.spoiled = home.spoiled || !allocated.keepable;
  return home.live == 1 && home.kept != 0;
}

bool ledger::add_beside_neighbour(const block& allocated) {
  const auto home =
      allocated.shares_page() && allocated.keepable ? pages_.find(allocated.page()) : pages_.end();
  if (home == pages_.end() || home->second.live == 0 || live_.contains(allocated.address) ||
      (home->second.is_held() && kept_at(allocated.address))) {
    return false;
  }
  make_live(allocated);
  return true;
}

std::optional<block> ledger::retire_beside_neighbour(CUdeviceptr address, block_kind kind) {
  const auto found = live_.find(address);
  if (found == live_.end()) return std::nullopt;
  const live_block& freed = found->second;
  if (!freed.shares_page() || freed.asked.kind != kind || freed.being_freed) return std::nullopt;
  page& home = pages_[freed.page()];
  if (home.live < 2) return std::nullopt;
  home.add_hole(freed);
  return end_life(address);
}

bool ledger::holds_only_reference(const block& kept) const {
  return !kept.shares_page() || pages_.at(kept.page()).live == 0;
}

bool ledger::has_kept(const request& asked) const { return by_request_.contains(asked); }

// Newest first, so that blocks which are not needed grow old.
ledger::kept_map::iterator ledger::newest_ready(const request& asked, std::uint64_t ready) {
  const auto [first, last] = by_request_.equal_range(asked);
  for (auto candidate = last; candidate != first;) {
    const auto kept = kept_.find((--candidate)->second);
    const block& listed = kept->second;
    const bool has_parked = listed.shares_page() && !pages_.at(listed.page()).parked.empty();
    if (!has_parked && listed.ready_at <= ready && holds_only_reference(listed)) return kept;
  }
  return kept_.end();
}

std::optional<block> ledger::reuse(const request& asked, std::uint32_t forks,
                                   std::uint64_t zeroing_ended) {
  const auto kept = newest_ready(asked, zeroing_ended);
  if (kept == kept_.end()) return std::nullopt;
  block reused = unkeep(kept);
  reused.forks = forks;
  reused.repeats = policy::most_repeats;
  make_live(reused);
  return reused;
}

void ledger::note_served(CUdeviceptr address, double seconds) {
  if (const auto found = live_.find(address); found != live_.end()) {
    found->second.served_seconds = seconds;
  }
}

std::optional<ledger::free_plan> ledger::plan_free(CUdeviceptr address, block_kind kind,
                                                   time_point now) {
  const auto found = live_.find(address);
  if (found == live_.end() || found->second.asked.kind != kind) return std::nullopt;
  live_block& freed = found->second;
  if (std::exchange(freed.being_freed, true)) return std::nullopt;

  free_plan plan{freed};
  if (freed.is_pooled()) {
    note_free(freed.asked.with_width(policy::pool_class(freed.used)), 0, now);
    return plan;
  }
  if (!freed.shares_page()) {
    note_free(freed.asked, freed.repeats, now);
    plan.worth_keeping = freed.keepable && policy::repeats_enough(kind, freed.bytes, freed.repeats);
    return plan;
  }
  page& home = pages_[freed.page()];
  plan.ends_its_pages = home.live == 1;
  plan.page_is_held = home.is_held();
  plan.spoiled = home.spoiled;
  if (!plan.ends_its_pages) return plan;
  note_free(freed.asked, freed.repeats, now);
  note_free({.kind = kind}, 0, now);  // any size can make use of a kept page, so they count as one
  plan.needs_anchor = home.kept == 0 && address != freed.page();
  const bool serves_any_size =
      home.repeated && kept_pages_[static_cast<std::size_t>(kind)] < most_pages_for_any_size &&
      (plan.needs_anchor || freed.bytes <= largest_holder_for_any_size);
  plan.worth_keeping =
      freed.keepable && !home.spoiled && (home.kept != 0 || freed.repeats > 0 || serves_any_size);
  if (plan.worth_keeping) plan.holes = std::exchange(home.holes, {});
  freed.took_holes = !plan.holes.empty();
  return plan;
}

ledger::retirement ledger::retire(const block& freed, bool clean, time_point now) {
  const auto ended = end_life(freed.address);
  if (!ended) return {};  // its context has gone meanwhile
  if (!freed.shares_page()) {
    if (clean) keep(freed, now);
    return {.kept = clean};
  }
  page& home = pages_[freed.page()];
  if (!clean) home.add_hole(freed);
  if (!clean && ended->took_holes) home.spoiled = true;
  if (home.live > 0) return {};
  if (home.spoiled || !home.holes.empty()) {
    home.spoiled = true;
    return {.evicted = unkeep_all(home)};
  }
  if (home.kept != 0) {
    keep(unkeep(kept_.find(home.kept)), now);
    return {};
  }
  if (freed.address != freed.page()) return {};
  keep(freed, now);
  return {.kept = true};
}

void ledger::park(const block& freed, const std::vector<block>& holes, time_point now) {
  assert(freed.shares_page());
  if (!end_life(freed.address)) return;
  pages_[freed.page()].spoiled = true;
  const auto hold = [&](block held) {
    held.parked = true;
    keep(held, now);
  };
  hold(freed);
  std::ranges::for_each(holes, hold);
}

void ledger::forget(CUdeviceptr address) {
  const auto ended = end_life(address);
  if (ended && ended->shares_page()) pages_[ended->page()].spoiled = true;
}

void ledger::never_keep(CUdeviceptr address, std::optional<CUcontext> unless_of) {
  const auto found = holder_of(live_, address);
  if (found != live_.end() && found->second.asked.context != unless_of) {
    found->second.keepable = false;
  }
}

std::optional<block> ledger::kept_at(CUdeviceptr address) const {
  const auto found = holder_of(kept_, address);
  if (found == kept_.end()) return std::nullopt;
  return found->second;
}

std::optional<block> ledger::live_at(CUdeviceptr address) const {
  const auto found = holder_of(live_, address);
  if (found == live_.end()) return std::nullopt;
  return found->second;
}

std::optional<block> ledger::oldest(const block_filter& matches, time_point kept_before) const {
  for (const auto& [since, address] : by_age_) {
    if (since > kept_before) break;
    const block& listed = kept_.at(address);
    if (holds_only_reference(listed) && matches(listed)) return listed;
  }
  return std::nullopt;
}

std::vector<block> ledger::evict(const block_filter& matches, time_point kept_before) {
  const auto found = oldest(matches, kept_before);
  if (!found) return {};
  if (found->shares_page()) return unkeep_all(pages_.at(found->page()));
  std::vector<block> one{*found};
  unkeep(kept_.find(found->address));
  return one;
}

void ledger::drop_context(CUcontext context) {
  for (auto each = kept_.begin(); each != kept_.end();) {
    const auto listed = each++;
    if (listed->second.asked.context == context) unkeep(listed);
  }
  for (auto each = live_.begin(); each != live_.end();) {
    const block& listed = (each++)->second;
    if (listed.asked.context == context) forget(listed.address);
  }
  std::erase_if(pages_,
                [](const auto& each) { return each.second.live == 0 && !each.second.is_held(); });
  std::erase_if(accounts_, [context](const auto& each) { return each.first.first == context; });
}

std::size_t ledger::kept_bytes(const block_filter& matches) const {
  std::size_t total = 0;
  CUdeviceptr last_page = 0;
  for (const auto& [address, each] : kept_) {
    if (!holds_only_reference(each) || !matches(each)) continue;
    if (!each.is_pooled() || each.asked.is_array() || each.bytes >= machine::driver_page_bytes) {
      total += footprint(each);
    } else if (std::exchange(last_page, each.page()) != each.page()) {
      // Small pooled blocks give back their whole page, or nothing if it also has a live one.
      const auto next = live_.lower_bound(each.page());
      if (next == live_.end() || next->second.page() != each.page()) {
        total += machine::driver_page_bytes;
      }
    }
  }
  return total;
}

std::size_t ledger::pinned_allowance(std::size_t freed_bytes) const {
  const std::size_t still_live = live_pinned_ - std::min(freed_bytes, live_pinned_);
  return policy::pinned_allowance(most_live_pinned_, still_live);
}

std::vector<CUcontext> ledger::contexts_with_kept_blocks() const {
  std::vector<CUcontext> contexts;
  for (const auto& [asked, address] : by_request_) {
    if (contexts.empty() || contexts.back() != asked.context) contexts.push_back(asked.context);
  }
  return contexts;
}

void ledger::keep(const block& freed, time_point now) {
  assert(!live_.contains(freed.address));
  if (const auto stale = kept_.find(freed.address); stale != kept_.end()) unkeep(stale);
  const auto kind = static_cast<std::size_t>(freed.asked.kind);
  kept_[freed.address] = {freed, now};
  by_request_.emplace(freed.asked, freed.address);
  by_age_.emplace(now, freed.address);
  kept_total_[kind] += footprint(freed);
  if (freed.is_pooled()) {
    policy::pool_account& held = account_for(freed);
    held.kept += footprint(freed);
    ++held.kept_blocks;
  } else if (freed.parked) {
    pages_[freed.page()].parked.push_back(freed.address);
  } else if (freed.shares_page()) {
    pages_[freed.page()].kept = freed.address;
    ++kept_pages_[kind];
  }
}

block ledger::unkeep(kept_map::iterator kept) {
  assert(kept != kept_.end() && kept_.size() == by_request_.size() &&
         kept_.size() == by_age_.size());
  const block taken = kept->second;
  const auto kind = static_cast<std::size_t>(taken.asked.kind);
  by_age_.erase({kept->second.since, taken.address});
  kept_.erase(kept);
  auto listed = std::prev(by_request_.upper_bound(taken.asked));
  while (listed->second != taken.address) --listed;
  by_request_.erase(listed);
  assert(kept_total_[kind] >= footprint(taken));
  kept_total_[kind] -= footprint(taken);
  if (taken.is_pooled()) {
    policy::pool_account& held = account_for(taken);
    held.kept -= footprint(taken);
    --held.kept_blocks;
  } else if (taken.parked) {
    std::erase(pages_[taken.page()].parked, taken.address);
  } else if (taken.shares_page()) {
    pages_[taken.page()].kept = 0;
    --kept_pages_[kind];
  }
  return taken;
}

std::vector<block> ledger::unkeep_all(page& home) {
  std::vector<block> all;
  all.reserve(home.parked.size() + (home.kept != 0 ? 1 : 0));
  while (home.is_held()) {
    all.push_back(unkeep(kept_.find(home.kept != 0 ? home.kept : home.parked.back())));
  }
  return all;
}

}  // namespace headrace::accelerate
