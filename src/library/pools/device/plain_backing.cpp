#include <algorithm>

#include "library/pools/device/backing.hpp"
#include "library/pools/device/sanitizer.hpp"
#include "os/units.hpp"

namespace headrace::library {
namespace {

// Each piece is one `cuMemAlloc`, with an origin of its own so that no block straddles two.
class plain_backing final : public backing {
 public:
  explicit plain_backing(std::size_t limit) : backing(limit / heap::alignment * heap::alignment) {}
  ~plain_backing() override { retire_all(); }

  std::optional<heap::range> acquire(std::size_t bytes, std::size_t /*block_bytes*/) override {
    if (bytes > room()) return std::nullopt;
    // The driver takes whole pages for an allocation anyway.
    const std::size_t size = std::min(round_up(bytes, 2 * mib), room());
    CUdeviceptr address = 0;
    const CUresult result = driver::cu().cuMemAlloc(&address, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
    driver::check(result, "growing the device pool");
    const heap::range memory{address, size, ++last_origin_};
    adopt({memory});
    sanitizer::add_heap(memory);
    return memory;
  }

  std::optional<heap::range> extend(std::uint64_t /*address*/, std::size_t /*bytes*/,
                                    std::size_t /*block_bytes*/) override {
    return std::nullopt;
  }

  [[nodiscard]] pool_backing kind() const override { return pool_backing::plain; }

 private:
  void retire_piece(const piece& unused) noexcept override {
    sanitizer::remove_heap(unused.memory.start);
    driver::cu().cuMemFree(unused.memory.start);
  }

  std::uint32_t last_origin_ = 0;
};

}  // namespace

std::unique_ptr<backing> make_plain_backing(std::size_t limit_bytes) {
  return std::make_unique<plain_backing>(limit_bytes);
}

}  // namespace headrace::library
