#include "os/mapping.hpp"

#include <gtest/gtest.h>

#include "support/temporary_dir.hpp"

namespace headrace::os {

TEST(huge_pages, their_size_is_the_kernels) {
  const testing::temporary_dir root;
  EXPECT_EQ(read_huge_page_bytes(root.path()), 0U);
  root.write("sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "536870912\n");
  EXPECT_EQ(read_huge_page_bytes(root.path()), 512 * mib);
}

TEST(huge_pages, only_a_mapping_that_holds_one_is_aligned_and_touched_by_them) {
  EXPECT_EQ(touching_unit(64 * mib, 512 * mib), 2 * mib);
  EXPECT_EQ(touching_unit(600 * mib, 512 * mib), 512 * mib);
  EXPECT_EQ(touching_unit(64 * mib, 32 * mib), 32 * mib);
  EXPECT_EQ(touching_unit(64 * mib, 2 * mib), 2 * mib);
  EXPECT_EQ(touching_unit(64 * mib, 0), 2 * mib);
}

}  // namespace headrace::os
