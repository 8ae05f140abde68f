#include "analysis/findings/table.hpp"

#include <set>

#include "script.hpp"

namespace headrace::analysis {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAreArray;
using trace::event_kind;
using trace::memory_kind;

class table_of_findings : public script {
 protected:
  static auto figures_of(const std::vector<finding>& all) {
    std::vector<std::tuple<std::string, double, std::optional<double>, double, std::string>> rows;
    rows.reserve(all.size());
    for (const finding& each : all) {
      rows.emplace_back(each.id, each.seconds_lost, each.seconds_saved, each.seconds_saved_by_run,
                        each.fix);
    }
    return rows;
  }

  static void expect_same_totals(const totals& got, const totals& wanted) {
    EXPECT_EQ(got.wall_seconds, wanted.wall_seconds);
    for (const auto part : time_split::parts) EXPECT_EQ(got.split.*part, wanted.split.*part);
  }

  /// Every rotation of the table, forwards and backwards, which puts each pair both ways round.
  void expect_same_in_any_order() {
    const result usual = analyzed();
    std::vector kinds(std::begin(all_findings), std::end(all_findings));
    for (std::size_t turn = 0; turn < 2 * kinds.size(); ++turn) {
      std::ranges::rotate(kinds, kinds.begin() + 1);
      if (turn == kinds.size()) std::ranges::reverse(kinds);
      const result other = analyze(recorded, machine::typical_profile(), kinds);
      expect_same_totals(other.totals, usual.totals);
      EXPECT_EQ(figures_of(other.findings), figures_of(usual.findings));
      EXPECT_EQ(figures_of(other.minor), figures_of(usual.minor));
      EXPECT_EQ(other.advised, usual.advised);
      EXPECT_NEAR(other.seconds_saved_by_run, usual.seconds_saved_by_run, 1e-12);
      EXPECT_THAT(other.notes, UnorderedElementsAreArray(usual.notes));
      EXPECT_THAT(other.not_checked, UnorderedElementsAreArray(usual.not_checked));
    }
    expect_same_totals(analyze(recorded, machine::typical_profile(), {}).totals, usual.totals);
  }
};

TEST_F(table_of_findings, gives_one_result_in_any_order) {
  recorded.process_id = 2;
  start_cuda();
  thread = 2;
  call("cuDevicePrimaryCtxRetain", 60);
  for (int i = 0; i < 10; ++i) {
    call("cuMemAlloc", 1, {.bytes = 16 * mib, .address = 1});
    call("cuMemHostAlloc", 10, {.bytes = 16 * mib, .address = gib});
    call("cuMemcpyHtoD", 11, {.bytes = 64 * mib, .memory = memory_kind::pageable});
    call("cuMemFreeHost", 3, {.address = gib});
    call("cuMemFree", 1, {.address = 1});
  }
  launch(50);
  on_gpu(event_kind::gpu_fault, 0, 40);
  call("cuCtxSynchronize", 50);
  ASSERT_THAT(finding_ids(), IsSupersetOf({"startup", "alloc-churn", "pin-churn", "pageable-copy",
                                           "managed-faults"}));
  ASSERT_THAT(last.notes, Contains(HasSubstr("thread of its own")));
  ASSERT_TRUE(last.advised.prefetch);
  expect_same_in_any_order();
}

TEST_F(table_of_findings, counts_a_summarys_pinning_once_in_any_order) {
  make_foreign();
  recorded.shows.timeline = false;
  recorded.summary = {
      {event_kind::allocate, "cudaHostAlloc", 100, 1.0, 0.01, 0.01, 0, memory_kind::pinned},
      {event_kind::release, "cudaFreeHost", 100, 0.3, 0.003, 0.003, 0, memory_kind::pinned},
      {event_kind::gpu_copy, "up", 100, 0.03}};
  ASSERT_THAT(finding_ids(), ElementsAre("pin-churn"));
  expect_same_in_any_order();
  recorded.summary[1].count = 10;
  EXPECT_THAT(finding_ids(), ElementsAre("pin-unamortized"));
}

TEST_F(table_of_findings, has_each_id_once) {
  std::set<std::string> ids;
  for (const finding_kind& kind : all_findings) EXPECT_TRUE(ids.insert(kind.id).second) << kind.id;
}

}  // namespace
}  // namespace headrace::analysis
