#include "transfer/stream_copy.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <numeric>

namespace headrace::transfer {

TEST(stream_copy, every_form_equals_memcpy_at_any_alignment) {
  std::vector<unsigned char> source(10'000);
  std::iota(source.begin(), source.end(), 1);
  std::vector<copy_function> forms = stream_copy_forms();
  if (shared_cache_copy() != nullptr) forms.push_back(shared_cache_copy());
  for (const copy_function copy : forms) {
    for (const std::size_t bytes : {0, 1, 63, 64, 65, 200, 4096, 9001}) {
      for (std::size_t offset = 0; offset < 70; offset += 3) {
        std::vector<unsigned char> got(source.size());
        std::vector<unsigned char> wanted(source.size());
        copy(&got[offset], &source[offset / 2], bytes);
        finish_stream_copies();
        std::memcpy(&wanted[offset], &source[offset / 2], bytes);
        ASSERT_TRUE(got == wanted) << bytes << " bytes at " << offset;
      }
    }
  }
}

}  // namespace headrace::transfer
