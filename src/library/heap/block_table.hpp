#pragma once

#include <vector>

#include "library/heap/block.hpp"

namespace headrace::heap {

/// Blocks by start address. Chains run through the blocks, so an insertion allocates nothing.
class block_table {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Call before `insert`, at a point where throwing leaves nothing half done.
  void make_room() {
    if (size_ >= capacity_) [[unlikely]] {
      grow();
    }
  }

  void insert(block* used) {
    block*& head = buckets_[bucket_of(used->start)];
    used->next = head;
    head = used;
    ++size_;
  }

  [[nodiscard]] block* find(std::uint64_t start) const {
    block* used = buckets_[bucket_of(start)];
    while (used != nullptr && used->start != start) used = used->next;
    return used;
  }

  void erase(const block* used) {
    block** link = &buckets_[bucket_of(used->start)];
    while (*link != used) link = &(*link)->next;
    *link = used->next;
    --size_;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const block* used : buckets_) {
      for (; used != nullptr; used = used->next) visit(*used);
    }
  }

 private:
  [[nodiscard]] std::size_t bucket_of(std::uint64_t start) const {
    return (start / alignment * 0x9E3779B97F4A7C15) >> shift_;
  }

  [[gnu::noinline]] void grow() {
    std::vector<block*> old(2 * buckets_.size());
    old.swap(buckets_);
    --shift_;
    capacity_ *= 2;
    size_ = 0;
    for (block* used : old) {
      while (used != nullptr) {
        block* next = used->next;
        insert(used);
        used = next;
      }
    }
  }

  std::vector<block*> buckets_ = std::vector<block*>(64);
  unsigned shift_ = 64 - 6;
  std::size_t capacity_ = 32;
  std::size_t size_ = 0;
};

}  // namespace headrace::heap
