#include "driver/pitched_copy.hpp"

#include <algorithm>

namespace headrace::driver {
namespace {

// No real copy comes near this, and below it the sums and products here cannot overflow.
constexpr std::size_t largest_dimension = std::size_t{1} << 30;

std::optional<CUdeviceptr> first_row_of(const pitched_copy& copy, const pitched_copy::end& end) {
  if (end.base == 0 ||
      std::max({end.x, end.y, end.z, end.pitch, end.slice_rows}) > largest_dimension) {
    return std::nullopt;
  }
  const std::size_t row = end.z * end.slice_rows + end.y;
  if (row > largest_dimension || end.x + copy.width > end.pitch) return std::nullopt;
  if (copy.is_volume && end.y + copy.height > end.slice_rows) return std::nullopt;
  if (copy.depth != 1 && copy.height != end.slice_rows) return std::nullopt;
  return end.base + row * end.pitch + end.x;
}

}  // namespace

std::optional<even_rows> as_even_rows(const pitched_copy& copy) {
  const std::size_t count = copy.height * copy.depth;
  if (copy.sets_reserved_fields ||
      std::max({copy.width, copy.height, copy.depth, count}) > largest_dimension) {
    return std::nullopt;
  }
  const auto to = first_row_of(copy, copy.to);
  const auto from = first_row_of(copy, copy.from);
  if (!to || !from) return std::nullopt;
  return even_rows{*to, *from, count};
}

}  // namespace headrace::driver
