#include "compare/alignment.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compare/tokens.hpp"

namespace headrace::compare {
namespace {

// A table by hash that stays in one array. Millions of distinct tokens would take several times
// the time and memory in a `std::unordered_map`.
template <class Value>
class flat_table {
 public:
  struct slot {
    std::uint64_t key = 0;  // 0 if free
    Value value{};
  };

  Value* find(std::uint64_t hash) {
    slot& found = slot_for(hash | 1);
    return found.key != 0 ? &found.value : nullptr;
  }

  Value& operator[](std::uint64_t hash) {
    if (Value* known = find(hash)) return *known;
    if (4 * ++used_ > 3 * slots_.size()) {
      for (const slot& old : std::exchange(slots_, std::vector<slot>(2 * slots_.size()))) {
        if (old.key != 0) slot_for(old.key) = old;
      }
    }
    return (slot_for(hash | 1) = {hash | 1}).value;
  }

  template <class Visitor>
  void for_each(Visitor visit) {
    for (slot& each : slots_) {
      if (each.key != 0) visit(each.value);
    }
  }

 private:
  slot& slot_for(std::uint64_t key) {
    for (std::uint64_t at = key >> 1;; ++at) {
      slot& each = slots_[at & (slots_.size() - 1)];
      if (each.key == key || each.key == 0) return each;
    }
  }

  std::vector<slot> slots_ = std::vector<slot>(64);
  std::size_t used_ = 0;
};

template <class Visitor>
void read_lines(const run_texts& texts, std::size_t run, Visitor visit) {
  for_each_line(texts[run], visit);
  texts.drop_pages(run);
}

std::size_t line_breaks_in(const run_texts& texts, std::size_t run) {
  const std::size_t count = std::ranges::count(texts[run], '\n');
  texts.drop_pages(run);
  return count;
}

// How often the runs print lines of one wording.
struct wording_count {
  std::uint32_t in_this_run = 0;
  std::uint32_t plain_runs_with = 0;
  std::uint32_t fewest = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t most_in_plain = 0;
  bool varies = false;
  bool seen_under_run = false;
};

class line_evener {
 public:
  explicit line_evener(run_texts& texts) : texts_(texts) {
    for (std::size_t run = 0; run < texts.plain_runs(); ++run) learn_plain(run);
    std::size_t one_offs = 0;
    counts_.for_each([&](wording_count& each) {
      if (each.plain_runs_with < texts.plain_runs()) each.fewest = 0;
      each.varies = each.fewest != each.most_in_plain;
      one_offs += each.plain_runs_with == 1;
    });
    expects_new_wordings_ = one_offs >= texts.plain_runs();
    for (std::size_t run = texts.plain_runs(); run < texts.runs(); ++run) learn_accelerated(run);
  }

  evened_lines rewrite(std::size_t run) {
    evened_lines done;
    std::string text;
    std::map<std::uint64_t, moved_lines> moved;
    for_each_line(texts_[run], [&](std::string_view line) {
      const std::uint64_t wording = wording_of(line);
      const wording_count* known = counts_.find(wording);
      if (known != nullptr ? !known->varies : !expects_new_wordings_) {
        text.append(line).push_back('\n');
        done.has_steady_lines = done.has_steady_lines || first_line(line).tokens > 0;
        return;
      }
      const std::size_t kept = known != nullptr ? lines_to_keep(*known) : 0;
      std::string_view dropped = line;
      if (kept > 0) {
        moved_lines& alike = moved[wording];
        const bool has_room = ++alike.count < kept;
        if (has_room) alike.first.append(line).push_back('\n');
        dropped = has_room ? "" : std::exchange(alike.last, line);
      }
      done.dropped_tokens += first_line(dropped).tokens;
    });
    for (const auto& [wording, alike] : moved) {
      text.append(alike.first).append(alike.last).push_back('\n');
    }
    texts_.replace(run, text);
    return done;
  }

 private:
  struct moved_lines {
    std::size_t count = 0;
    std::string first;
    std::string_view last;
  };

  void count(std::size_t run, bool adds = false) {
    counts_.for_each([](wording_count& each) { each.in_this_run = 0; });
    read_lines(texts_, run, [&](std::string_view line) {
      wording_count* known = adds ? &counts_[wording_of(line)] : counts_.find(wording_of(line));
      if (known != nullptr) ++known->in_this_run;
    });
  }

  void learn_plain(std::size_t run) {
    count(run, true);
    counts_.for_each([](wording_count& each) {
      each.plain_runs_with += each.in_this_run > 0;
      each.fewest = std::min(each.fewest, each.in_this_run);
      each.most_in_plain = std::max(each.most_in_plain, each.in_this_run);
    });
  }

  void learn_accelerated(std::size_t run) {
    count(run);
    counts_.for_each([](wording_count& each) {
      each.seen_under_run |= each.in_this_run > 0;
      each.fewest = std::min(each.fewest, each.in_this_run);
    });
  }

  [[nodiscard]] std::size_t lines_to_keep(const wording_count& wording) const {
    // What every plain run prints and no other does must show as a difference.
    const bool lost = wording.plain_runs_with == texts_.plain_runs() && !wording.seen_under_run;
    return lost ? 1 : wording.fewest;
  }

  run_texts& texts_;
  flat_table<wording_count> counts_;
  bool expects_new_wordings_ = false;  // as when lines hold random names
};

// Shuffled lines may also hold addresses or times, so a line is known by its steady tokens alone:
// those that every plain run prints equally often.
class line_order {
 public:
  explicit line_order(run_texts& texts) : texts_(texts) {
    read_lines(texts, 0, [&](std::string_view line) {
      for (token each = take_token(line); !each.text.empty(); each = take_token(line)) {
        counts_[each.hash];
      }
    });
    bool has_steady_tokens = true;
    for (std::size_t run = 1; run < texts.plain_runs() && has_steady_tokens; ++run) {
      count_changes_in(run);
      has_steady_tokens = steady_tokens_move_ = false;
      counts_.for_each([&](token_count& each) {
        each.steady &= std::exchange(each.surplus, 0) == 0;
        has_steady_tokens |= each.steady;
        steady_tokens_move_ |= each.steady && each.moves;
      });
    }
  }

  bool alone_varies() {
    if (!steady_tokens_move_) return false;
    const auto [first_order, first_set] = hashes_of(0);
    bool varies = false;
    for (std::size_t run = 1; run < texts_.plain_runs(); ++run) {
      const auto [order, set] = hashes_of(run);
      if (set != first_set) return false;
      varies |= order != first_order;
    }
    return varies;
  }

  void restore() {
    const std::vector<keyed_line> wanted = by_key(0);
    for (std::size_t run = 1; run < texts_.runs(); ++run) {
      std::string text;
      for (const std::string_view line : arranged(wanted, by_key(run))) {
        text.append(line).push_back('\n');
      }
      text.pop_back();
      texts_.replace(run, text);
    }
  }

 private:
  struct token_count {
    std::int32_t surplus = 0;  // of this run over the first
    bool steady = true;
    bool moves = false;  // the runs do not all have it in the same places
  };

  struct keyed_line {
    std::uint64_t key;
    std::size_t number;
    std::string_view text;
  };

  // Only tokens that differ from the first run's are looked up, since most look-ups miss the cache.
  void count_changes_in(std::size_t run) {
    const auto count = [&](const token& changed, int surplus) {
      if (token_count* known = changed.text.empty() ? nullptr : counts_.find(changed.hash)) {
        known->surplus += surplus;
        known->moves = true;
      }
    };
    std::string_view unread = texts_[0];
    read_lines(texts_, run, [&](std::string_view line) {
      std::string_view first = unread.substr(0, unread.find('\n'));
      unread.remove_prefix(std::min(first.size() + 1, unread.size()));
      const std::size_t common = common_tokens_length(first, line);
      first.remove_prefix(common);
      line.remove_prefix(common);
      while (!first.empty() || !line.empty()) {
        const token usual = take_token(first);
        const token found = take_token(line);
        if (usual.hash == found.hash) continue;
        count(usual, -1);
        count(found, 1);
      }
    });
  }

  std::uint64_t key_of(std::string_view line) {
    std::uint64_t key = 1;
    for (token each = take_token(line); !each.text.empty(); each = take_token(line)) {
      const token_count* known = counts_.find(each.hash);
      key = mix(key, known != nullptr && known->steady ? each.hash : 0);
    }
    return key;
  }

  // Of the lines' keys in their order, and in any order.
  std::pair<std::uint64_t, std::uint64_t> hashes_of(std::size_t run) {
    std::uint64_t order = 0;
    std::uint64_t set = 0;
    read_lines(texts_, run, [&](std::string_view line) {
      const std::uint64_t key = key_of(line);
      order = mix(order, key);
      set += mix(1, key);
    });
    return {order, set};
  }

  std::vector<keyed_line> by_key(std::size_t run) {
    std::vector<keyed_line> lines;
    read_lines(texts_, run,
               [&](std::string_view line) { lines.push_back({key_of(line), lines.size(), line}); });
    std::ranges::stable_sort(lines, {}, &keyed_line::key);
    return lines;
  }

  // Lines that match none of those `wanted` take the places that stay free, so that a changed line
  // meets its original and does not shift the others.
  static std::vector<std::string_view> arranged(const std::vector<keyed_line>& wanted,
                                                const std::vector<keyed_line>& given) {
    std::vector<std::string_view> lines(wanted.size());
    std::vector<keyed_line> free_places;
    std::vector<keyed_line> unmatched;
    auto next = given.begin();
    for (const keyed_line& place : wanted) {
      while (next != given.end() && next->key < place.key) unmatched.push_back(*next++);
      if (next != given.end() && next->key == place.key) {
        lines[place.number] = next++->text;
      } else {
        free_places.push_back(place);
      }
    }
    unmatched.insert(unmatched.end(), next, given.end());
    std::ranges::sort(free_places, {}, &keyed_line::text);
    std::ranges::sort(unmatched, {}, &keyed_line::text);
    for (std::size_t at = 0; at < unmatched.size(); ++at) {
      (at < free_places.size() ? lines[free_places[at].number] : lines.emplace_back()) =
          unmatched[at].text;
    }
    std::erase_if(lines, [](std::string_view line) { return line.data() == nullptr; });
    return lines;
  }

  run_texts& texts_;
  flat_table<token_count> counts_;
  bool steady_tokens_move_ = false;
};

}  // namespace

void drop_lines_starting_with(std::string_view prefix, run_texts& texts) {
  for (std::size_t run = 0; run < texts.runs(); ++run) {
    if (texts[run].find(prefix) != std::string_view::npos) {
      std::string kept;
      for (std::string_view rest = texts[run]; !rest.empty();) {
        const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size()) + 1);
        if (!line.starts_with(prefix)) kept += line;
        rest.remove_prefix(line.size());
      }
      texts.replace(run, kept);
    }
    texts.drop_pages(run);
  }
}

std::optional<evened_lines> even_out_lines(run_texts& texts) {
  const std::size_t in_first = line_breaks_in(texts, 0);
  std::size_t run = 1;
  while (run < texts.plain_runs() && line_breaks_in(texts, run) == in_first) ++run;
  if (run == texts.plain_runs()) return std::nullopt;
  line_evener evener(texts);
  for (run = 1; run < texts.runs(); ++run) evener.rewrite(run);
  return evener.rewrite(0);
}

bool restore_order(run_texts& texts) {
  if (texts.plain_runs() < 2 || first_line(texts[0]).text.size() + 1 >= texts[0].size()) {
    return false;
  }
  line_order order(texts);
  if (!order.alone_varies()) return false;
  order.restore();
  return true;
}

}  // namespace headrace::compare
