#pragma once

// Note [The block cache]
//
// A freed block is zeroed and kept, whole, for the next identical request. A size is kept once it
// has been asked for again soon after a free, so a program that never repeats itself pays nothing.
//
// Blocks under 2 MiB share a page. The driver makes a page, zeroed, for its first block and drops
// it with its last, and only those two calls are slow; in between, blocks are cheap and keep old
// bytes. So frees beside a live neighbour go to the driver, and we only note the holes that they
// leave. When the page's last block is freed, it and the holes are zeroed, and one block is kept to
// hold the page. That is the one at its start, if need be a tiny one of our own, so that later
// blocks lie behind it in the same order as in a new page, and find the same bytes. For the same
// reason, what we hold of a page never has a gap: it is handed out or given up only as a whole, and
// not while a block is being placed behind it.
//
// This class is the bookkeeping, also for pooled blocks (see Note [The pool]). It calls no CUDA
// function and takes no lock.

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "accelerate/cache/block.hpp"
#include "policy/pooling.hpp"

namespace headrace::accelerate {

class ledger {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  struct hole {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
  };

  struct free_plan {
    block freed;
    bool ends_its_pages = true;  ///< false for a small block with a live neighbour
    bool page_is_held = false;   ///< by kept blocks, which go with it unless the page is cleaned
    bool spoiled = false;        ///< its page cannot be cleaned
    bool worth_keeping = false;
    std::vector<hole> holes;    ///< to be zeroed with it
    bool needs_anchor = false;  ///< to keep its page, call `anchor` before `retire`
  };

  struct retirement {
    bool kept = false;
    std::vector<block> evicted;  ///< they would keep a used page alive, so release them as well
  };

  /// `page_id` tells a new page from an old one at the same address. It is needed only for a small
  /// block at the very start of its page.
  /// True if the block is in a page that the driver would have had to make.
  bool add(block allocated, unsigned long long page_id, time_point now);

  /// `add` and `retire` for a small block that shares its page with a live one. The driver takes
  /// only a microsecond or two for these, so they do the least that will do. They decline any other
  /// block.
  bool add_beside_neighbour(const block& allocated);
  std::optional<block> retire_beside_neighbour(CUdeviceptr address, block_kind kind);

  [[nodiscard]] bool has_kept(const request& asked) const;

  /// Hands out a kept block whose zeroing has a number up to `zeroing_ended`. It is live again.
  std::optional<block> reuse(const request& asked, std::uint32_t forks,
                             std::uint64_t zeroing_ended);
  void note_served(CUdeviceptr address, double seconds);

  struct pool_match {
    std::optional<block> reused;
    bool pending = false;  ///< none was, but one would fit if its fence had passed
  };

  /// Hands out the smallest pooled block that fits, and whose fence has a number up to `passed`.
  pool_match reuse_pooled(const request& asked, std::size_t limit, std::uint32_t forks,
                          std::uint64_t passed);

  /// Whether a pooled block of this request's class was freed lately.
  [[nodiscard]] bool class_came_back(const request& asked, time_point now) const;

  /// The pooled blocks of that request's context and kind.
  [[nodiscard]] policy::pool_account account_of(const request& asked) const;

  /// Nothing, unless a live block of that kind starts here. Follow it with `retire` or `park`.
  std::optional<free_plan> plan_free(CUdeviceptr address, block_kind kind, time_point now);

  [[nodiscard]] bool is_being_freed(CUdeviceptr address) const {
    const auto found = live_.find(address);
    return found != live_.end() && found->second.being_freed;
  }

  /// Keeps a block of our own, from the start of a page that has none kept.
  void anchor(const block& own, time_point now) { keep(own, now); }

  /// Ends a block's life. If it is `clean`, it and the plan's holes will be zero when reused.
  retirement retire(const block& freed, bool clean, time_point now);

  /// Ends the life of a page's last block, whose zeroing and that of the `holes` is still to come.
  void park(const block& freed, const std::vector<block>& holes, time_point now);

  /// For a small block that is live, though not listed.
  void spoil_page_of(CUdeviceptr address) {
    pages_[block{.address = address}.page()].spoiled = true;
  }

  /// For a block that is freed in a way that we cannot follow.
  void forget(CUdeviceptr address);

  /// The live block that holds this address will go back to the driver, unless it is this
  /// context's.
  void never_keep(CUdeviceptr address, std::optional<CUcontext> unless_of = std::nullopt);

  /// The kept block that holds this address.
  [[nodiscard]] std::optional<block> kept_at(CUdeviceptr address) const;

  /// The live block that holds this address.
  [[nodiscard]] std::optional<block> live_at(CUdeviceptr address) const;

  using block_filter = std::function<bool(const block&)>;

  /// The block that has been kept longest among those that match, if since before that time. None
  /// in a page that is in use counts, as giving it up would free nothing.
  [[nodiscard]] std::optional<block> oldest(const block_filter& matches,
                                            time_point kept_before) const;

  /// Gives that block up, with any others that hold its page.
  std::vector<block> evict(const block_filter& matches, time_point kept_before);

  /// The context is gone, and its blocks with it.
  void drop_context(CUcontext context);

  /// The memory that the driver would have given back by now.
  [[nodiscard]] std::size_t kept_bytes(const block_filter& matches) const;
  [[nodiscard]] std::size_t kept_bytes(block_kind kind) const {
    return kept_total_[static_cast<std::size_t>(kind)];
  }

  /// The most pinned memory worth keeping, once a block of `freed_bytes` has been freed. It follows
  /// what the program has had live, since the host cannot take pinned memory back.
  [[nodiscard]] std::size_t pinned_allowance(std::size_t freed_bytes) const;

  /// Changes with each allocation and free.
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  [[nodiscard]] bool keeps_pages() const { return kept_pages_[0] + kept_pages_[1] > 0; }
  [[nodiscard]] std::size_t kept_count() const { return kept_.size(); }
  [[nodiscard]] std::vector<CUcontext> contexts_with_kept_blocks() const;

 private:
  struct live_block : block {
    bool being_freed = false;
    bool took_holes = false;  // its plan has the page's
  };
  struct kept_block : block {
    time_point since;
  };
  struct page {
    unsigned long long id = 0;
    int live = 0;
    CUdeviceptr kept = 0;   // a page needs only one
    bool spoiled = false;   // it has bytes that we cannot or may not zero
    bool repeated = false;  // it was made soon after another was dropped
    std::vector<hole> holes;
    std::vector<CUdeviceptr> parked;

    [[nodiscard]] bool is_held() const { return kept != 0 || !parked.empty(); }
    void add_hole(const block& freed);
  };
  using kept_map = std::map<CUdeviceptr, kept_block>;

  // A recent free, by the hash of its request. A clash costs one zeroing or one miss.
  struct past_free {
    std::uint32_t mark = 0;
    int repeats = 0;
    time_point when;
  };

  void note_free(const request& asked, int repeats, time_point now);
  [[nodiscard]] int repeats_of(const request& asked, time_point now) const;
  policy::pool_account& account_for(const block& pooled) {
    return accounts_[{pooled.asked.context, pooled.asked.kind}];
  }
  kept_map::iterator newest_ready(const request& asked, std::uint64_t ready);
  void make_live(const block& allocated);
  std::optional<live_block> end_life(CUdeviceptr address);
  [[nodiscard]] bool holds_only_reference(const block& kept) const;
  void keep(const block& freed, time_point now);
  block unkeep(kept_map::iterator kept);
  std::vector<block> unkeep_all(page& home);

  std::map<CUdeviceptr, live_block> live_;
  std::map<CUdeviceptr, live_block>::node_type spare_node_;
  kept_map kept_;
  std::multimap<request, CUdeviceptr> by_request_;
  std::set<std::pair<time_point, CUdeviceptr>> by_age_;
  std::unordered_map<CUdeviceptr, page> pages_;  // an entry outlasts its page, until the next
  std::map<std::pair<CUcontext, block_kind>, policy::pool_account> accounts_;
  std::array<std::size_t, 2> kept_total_{};
  std::array<std::size_t, 2> kept_pages_{};
  std::size_t live_pinned_ = 0;
  std::size_t most_live_pinned_ = 0;
  std::uint64_t calls_ = 0;
  std::array<past_free, 4096> past_frees_{};
};

}  // namespace headrace::accelerate
