// Note [The mirror]
//
// Each side has a set of stale bytes, and no byte is stale on both. Opening a view copies its stale
// part from the other side, and a view that writes makes its range stale there.
//
// The device works later than its views say, so each upload and each closed device view leaves an
// event. A new view waits for those that conflict with it: a device view on its stream, a host view
// on the host. One event is kept for each stream and kind of use, over the hull of their ranges,
// which keeps the list short however far the host runs ahead.

#include <fmt/format.h>

#include <headrace/copy.hpp>
#include <headrace/mirror.hpp>
#include <headrace/pinned_pool.hpp>
#include <mutex>

#include "library/capture.hpp"
#include "library/mirror/interval_set.hpp"
#include "library/per_context.hpp"

namespace headrace::detail {

using library::interval;

class mirror_state {
 public:
  mirror_state(std::size_t size, std::size_t element_bytes, int device)
      : size_(size), element_bytes_(element_bytes), context_(library::context_for(device)) {
    const std::size_t bytes = bytes_of(size, element_bytes);
    const driver::context_scope scope(context_);
    device_pool& on_device = default_device_pool();
    device_ = {static_cast<std::byte*>(allocate_unordered(on_device, bytes)), {&on_device}};
    pinned_pool& on_host = default_pinned_pool();
    host_ = {static_cast<std::byte*>(on_host.allocate(bytes)), {&on_host}};
  }

  ~mirror_state() {
    const driver::relaxed_capture_scope relaxed;
    const bool was_reset = library::id_of(context_) != context_id_;
    for (device_use& use : uses_) {
      if (was_reset) {
        std::ignore = use.done.release();  // destroyed with its context
      } else {
        driver::cu().cuEventSynchronize(use.done.get());
      }
    }
  }

  open_view open(CUstream stream, view_access access, slice part) {
    const std::lock_guard lock(mutex_);
    const driver::context_scope scope(context_);
    const driver::relaxed_capture_scope relaxed;
    const view wanted{bytes_in(part), stream, access};
    require_no_conflict(wanted);
    std::erase_if(uses_, [](const device_use& use) { return library::is_done(use.done); });
    if (stream != nullptr) {
      prepare_device(wanted);
    } else {
      prepare_host(wanted);
    }

    (stream != nullptr ? stale_on_device_ : stale_on_host_).erase(wanted.range);
    if (access != view_access::read) {
      (stream != nullptr ? stale_on_host_ : stale_on_device_).insert(wanted.range);
    }
    views_[++last_ticket_] = wanted;
    return {(stream != nullptr ? device_.get() : host_.get()) + wanted.range.begin,
            wanted.range.size() / element_bytes_, last_ticket_};
  }

  void close(std::uint64_t ticket) {
    const std::lock_guard lock(mutex_);
    const view closed = views_.extract(ticket).mapped();
    if (closed.stream == nullptr) return;
    const driver::context_scope scope(context_);
    note_use(closed.stream, closed.range,
             closed.access == view_access::read ? use_kind::read : use_kind::write);
  }

  mirror_statistics statistics() {
    const std::lock_guard lock(mutex_);
    return statistics_;
  }

 private:
  struct view {
    interval range;
    CUstream stream = nullptr;  // null for the host
    view_access access = view_access::read;
  };

  // An upload reads the host's copy and writes the device's. The others use the device's only.
  enum class use_kind { read, write, upload };

  struct device_use {
    std::uint64_t stream_id;
    use_kind kind;
    interval range;
    library::unique_event done;
  };

  template <class Pool>
  struct return_to {
    Pool* pool;
    void operator()(std::byte* block) const {
      in_destructor([&] { pool->deallocate(block); });
    }
  };

  [[nodiscard]] interval bytes_in(slice part) const {
    if (part.first <= size_ && part.count == slice::to_end) part.count = size_ - part.first;
    if (part.first > size_ || part.count > size_ - part.first) {
      throw misuse_error(fmt::format("mirror: the slice at {} does not fit in its {} elements",
                                     part.first, size_));
    }
    return {part.first * element_bytes_, (part.first + part.count) * element_bytes_};
  }

  void require_no_conflict(const view& wanted) const {
    const auto describe = [&](const view& some) {
      return fmt::format("{} {} view of [{}, {})", some.stream != nullptr ? "device" : "host",
                         some.access == view_access::read ? "read" : "write",
                         some.range.begin / element_bytes_, some.range.end / element_bytes_);
    };
    for (const auto& [ticket, other] : views_) {
      if (!other.range.overlaps(wanted.range)) continue;
      if (other.access == view_access::read && wanted.access == view_access::read) continue;
      throw misuse_error(
          fmt::format("mirror: conflicting views: cannot open a {} while a {} is open",
                      describe(wanted), describe(other)));
    }
  }

  void prepare_device(const view& wanted) {
    library::require_stream_in(context_, wanted.stream, "mirror");
    if (library::is_capturing(wanted.stream)) {
      throw misuse_error("mirror: it cannot tell when a graph runs, so it cannot be captured");
    }
    const std::vector<interval> stale = to_copy(stale_on_device_, wanted);
    const bool writes = wanted.access != view_access::read || !stale.empty();
    for (const device_use& use : uses_) {
      if (use.range.overlaps(wanted.range) && (writes || use.kind != use_kind::read)) {
        library::order_after(wanted.stream, use.done);
      }
    }
    if (stale.empty()) return;
    statistics_.uploaded_bytes += copy_parts(stale, host_.get(), device_.get(), wanted.stream);
    note_use(wanted.stream, {stale.front().begin, stale.back().end}, use_kind::upload);
  }

  void prepare_host(const view& wanted) {
    const std::vector<interval> stale = to_copy(stale_on_host_, wanted);
    const bool writes = wanted.access != view_access::read || !stale.empty();
    for (const device_use& use : uses_) {
      const bool conflicts = (use.kind == use_kind::upload && writes) ||
                             (use.kind == use_kind::write && !stale.empty());
      if (conflicts && use.range.overlaps(wanted.range)) library::wait_for(use.done);
    }
    if (stale.empty()) return;
    CUstream stream = library::idle_stream(context_);
    statistics_.downloaded_bytes += copy_parts(stale, device_.get(), host_.get(), stream);
    library::wait_for(stream);
  }

  static std::vector<interval> to_copy(const library::interval_set& stale, const view& wanted) {
    return wanted.access != view_access::overwrite ? stale.within(wanted.range)
                                                   : std::vector<interval>{};
  }

  static std::size_t copy_parts(const std::vector<interval>& parts, const std::byte* from,
                                std::byte* to, CUstream stream) {
    std::vector<copy_request> requests;
    std::size_t total = 0;
    for (const interval& part : parts) {
      requests.push_back({from + part.begin, to + part.begin, part.size()});
      total += part.size();
    }
    copy_batch(requests, stream);
    return total;
  }

  void note_use(CUstream stream, const interval& range, use_kind kind) {
    const std::uint64_t id = library::id_of(stream);
    auto use = std::ranges::find_if(
        uses_, [&](const device_use& old) { return old.stream_id == id && old.kind == kind; });
    if (use == uses_.end()) use = uses_.insert(use, {id, kind, range, library::make_event()});
    use->range = {std::min(use->range.begin, range.begin), std::max(use->range.end, range.end)};
    library::record(use->done, stream);
  }

  std::size_t size_;
  std::size_t element_bytes_;
  CUcontext context_;
  std::uint64_t context_id_ = library::id_of(context_);
  std::unique_ptr<std::byte, return_to<device_pool>> device_;
  std::unique_ptr<std::byte, return_to<pinned_pool>> host_;

  std::mutex mutex_;  // guards the rest
  library::interval_set stale_on_host_;
  library::interval_set stale_on_device_;
  std::map<std::uint64_t, view> views_;  // the open ones, by ticket
  std::uint64_t last_ticket_ = 0;
  std::vector<device_use> uses_;
  mirror_statistics statistics_;
};

std::shared_ptr<mirror_state> make_mirror(std::size_t size, std::size_t element_bytes, int device) {
  return size != 0 ? std::make_shared<mirror_state>(size, element_bytes, device) : nullptr;
}

open_view open_mirror_view(mirror_state* state, CUstream stream, view_access access, slice part) {
  if (state != nullptr) return state->open(stream, access, part);
  if (part.first == 0 && (part.count == 0 || part.count == slice::to_end)) return {};
  throw misuse_error("mirror: the slice does not fit, as the mirror is empty");
}

void close_mirror_view(mirror_state& state, std::uint64_t ticket) { state.close(ticket); }

mirror_statistics statistics_of(mirror_state* state) {
  return state != nullptr ? state->statistics() : mirror_statistics{};
}

}  // namespace headrace::detail
