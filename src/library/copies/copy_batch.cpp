// Note [Batched copies]
//
// Each driver copy costs microseconds however small it is. So small copies are done by one kernel,
// from a list in pinned memory. The device reaches device and pinned memory directly; pageable
// sources are first packed next to the list, and pageable destinations unpacked from there after.
// Whatever does not suit that, errors included, goes to `copy_bytes`.

#include <algorithm>
#include <headrace/pinned_pool.hpp>
#include <vector>

#include "library/capture.hpp"
#include "library/copies/host_copies.hpp"
#include "library/copies/reach.hpp"
#include "library/copies/route.hpp"
#include "library/copies/scatter_kernel.hpp"
#include "library/per_context.hpp"
#include "os/units.hpp"

namespace headrace {
namespace library {
namespace {

// Fewer copies than this are done sooner by the driver than by a launch.
constexpr std::size_t fewest_merged = 8;
constexpr std::size_t largest_merged = 128 * kib;

// The device works on one launch while the next is packed.
constexpr std::size_t staging_per_launch = 4 * mib;

// The copies of one launch.
class merged_copies {
 public:
  merged_copies(const scatter_kernel& kernel, CUstream stream) : kernel_(kernel), stream_(stream) {}

  void add(const copy_request& request, reach from, reach to) {
    const std::size_t staged = from == to ? 0 : round_up(request.bytes + 15, 16);
    if (staged_bytes_ + staged + copies_.size() * sizeof(scatter_item) > staging_per_launch) run();
    copies_.push_back({request, from, to, staged_bytes_});
    staged_bytes_ += staged;
  }

  void run() {
    if (copies_.empty()) return;
    pinned_pool& pool = default_pinned_pool();
    auto* staging = static_cast<std::byte*>(
        pool.allocate(staged_bytes_ + copies_.size() * sizeof(scatter_item)));
    try {
      run_through(staging);
    } catch (...) {
      detail::in_destructor([&] { pool.deallocate(staging); });
      throw;
    }
    pool.deallocate(staging, stream_);
    copies_.clear();
    staged_bytes_ = 0;
  }

 private:
  struct merged {
    copy_request request;
    reach from;
    reach to;
    std::size_t offset;
  };

  void run_through(std::byte* staging) {
    auto* items = reinterpret_cast<scatter_item*>(staging + staged_bytes_);
    packs_.clear();
    unpacks_.clear();
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      auto [from, to, bytes] = copies_[i].request;
      // Staged bytes are aligned as their other end is, so that the kernel can use vectors.
      std::byte* place = staging + copies_[i].offset;
      if (copies_[i].from == reach::pageable) {
        from =
            packs_.emplace_back(copy_request{from, place + driver::address_of(to) % 16, bytes}).to;
      } else if (copies_[i].to == reach::pageable) {
        place += driver::address_of(from) % 16;
        unpacks_.push_back({place, std::exchange(to, place), bytes});
      }
      items[i] = {driver::address_of(from), driver::address_of(to), bytes};
    }
    copy_on_host(packs_);
    kernel_.launch(items, static_cast<std::uint32_t>(copies_.size()), stream_);
    if (unpacks_.empty()) return;
    wait_for(stream_);
    copy_on_host(unpacks_);
  }

  const scatter_kernel& kernel_;
  CUstream stream_;
  std::vector<merged> copies_;
  std::vector<copy_request> packs_;
  std::vector<copy_request> unpacks_;
  std::size_t staged_bytes_ = 0;
};

void merge_and_copy(std::span<const copy_request> requests, const scatter_kernel& kernel,
                    CUcontext context, CUstream stream) {
  reach_finder finder(context, stream, requests.size());
  merged_copies batch(kernel, stream);
  for (const copy_request& request : requests) {
    if (request.bytes == 0) continue;
    const reach from = finder.of(request.from, request.bytes);
    const reach to = finder.of(request.to, request.bytes);
    if (request.bytes > largest_merged || from == reach::unsuitable || to == reach::unsuitable ||
        (from == reach::pageable && to == reach::pageable)) {
      copy_bytes(request.from, request.to, request.bytes, stream);
    } else {
      batch.add(request, from, to);
    }
  }
  batch.run();
}

}  // namespace
}  // namespace library

void copy_batch(const copy_request* requests, std::size_t count, stream_ref stream) {
  if (count != 0 && requests == nullptr) throw misuse_error("copy_batch: null list of requests");
  const std::span<const copy_request> all(requests, count);
  for (const copy_request& request : all) library::require_valid(request, "copy_batch");

  const auto first = std::ranges::find_if(all, &copy_request::bytes);
  if (count >= library::fewest_merged && first != all.end()) {
    CUcontext context = library::context_for_copy(
        stream.get(), driver::describe_pointer(first->from), driver::describe_pointer(first->to));
    const driver::context_scope scope(context);
    // A graph reads its sources when it is replayed, so nothing can be packed for it now.
    if (!library::is_capturing(stream.get())) {
      if (const auto& kernel = library::one_per_context<library::scatter_kernel>(context)) {
        const driver::relaxed_capture_scope relaxed;
        return library::merge_and_copy(all, kernel, context, stream.get());
      }
    }
  }
  for (const auto& [from, to, bytes] : all) copy_bytes(from, to, bytes, stream);
}

}  // namespace headrace
