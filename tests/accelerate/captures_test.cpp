// The list of open captures must neither miss one, which would spoil it, nor keep one that has
// ended, which would leave the program slow.

#include <future>

#include "accelerate/accelerated.hpp"
#include "interpose/signatures.hpp"
#include "support/rerun.hpp"

namespace headrace::testing {

class open_captures : public accelerated_test {
 protected:
  static constexpr std::size_t size = 4 * mib;

  void begin(CUstream origin) {
    must(cu.cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
  }

  CUresult end(CUstream origin) {
    CUgraph graph = nullptr;
    const CUresult result = cu.cuStreamEndCapture(origin, &graph);
    if (graph != nullptr) cu.cuGraphDestroy(graph);
    return result;
  }

  bool cache_is_at_work() {
    CUdeviceptr block = 0;
    for (int i = 0; i < 2; ++i) {
      must(cu.cuMemAlloc(&block, size));
      must(cu.cuMemFree(block));
    }
    return driver_holds(block);
  }

  void expect_the_next_to_be_noticed() {
    EXPECT_TRUE(cache_is_at_work());
    begin(stream);
    EXPECT_FALSE(cache_is_at_work());
    EXPECT_CU(end(stream));
    EXPECT_TRUE(cache_is_at_work());
  }
};

TEST_F(open_captures, ending_a_stream_that_only_joined_ends_nothing) {
  CUstream side = make_stream();
  CUevent event = make_event();
  begin(stream);
  ASSERT_CU(cu.cuEventRecord(event, stream));
  ASSERT_CU(cu.cuStreamWaitEvent(side, event, 0));
  EXPECT_EQ(end(side), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  end(stream);
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, the_end_of_one_that_began_unseen_is_not_counted) {
  ASSERT_CU(driver::cu().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_CU(end(stream));
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, a_capture_into_a_graph_is_one) {
  if (cu.version < 12030) GTEST_SKIP() << "needs CUDA 12.3";
  void* create = nullptr;
  void* capture = nullptr;
  ASSERT_CU(cu.resolver("cuGraphCreate", &create, 10000, 0, nullptr));
  ASSERT_CU(cu.resolver("cuStreamBeginCaptureToGraph", &capture, 12030, 0, nullptr));
  CUgraph graph = nullptr;
  ASSERT_CU(reinterpret_cast<PFN_cuGraphCreate_v10000>(create)(&graph, 0));
  EXPECT_TRUE(cache_is_at_work());
  ASSERT_CU(reinterpret_cast<interpose::signature::capture_to_graph>(capture)(
      stream, graph, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_FALSE(cache_is_at_work());
  EXPECT_CU(end(stream));
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, a_recapture_is_one) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  if (rerun_with({{"FAKE_CUDA_VERSION", "13030"}})) return;
  void* found = nullptr;
  ASSERT_CU(cu.resolver("cuStreamBeginRecaptureToGraph", &found, 13030, 0, nullptr));
  const auto recapture = reinterpret_cast<interpose::signature::recapture_to_graph>(found);
  ASSERT_CU(recapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED, nullptr, nullptr, nullptr));
  EXPECT_FALSE(cache_is_at_work());
  EXPECT_CU(end(stream));
}

TEST_F(open_captures, a_capture_for_graphics_is_one) {
  HEADRACE_NEEDS_FAKE_DRIVER();
  if (rerun_with({{"FAKE_CUDA_VERSION", "13010"}})) return;
  void* capture = nullptr;
  void* finish = nullptr;
  ASSERT_CU(cu.resolver("cuStreamBeginCaptureToCig", &capture, 13010, 0, nullptr));
  ASSERT_CU(cu.resolver("cuStreamEndCaptureToCig", &finish, 13010, 0, nullptr));
  ASSERT_CU(reinterpret_cast<interpose::signature::capture_to_graphics>(capture)(stream, nullptr));
  EXPECT_FALSE(cache_is_at_work());
  ASSERT_CU(reinterpret_cast<driver::function<CUstream>>(finish)(stream));
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, a_refused_beginning_changes_nothing) {
  begin(stream);
  EXPECT_NE(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED), CUDA_SUCCESS);
  EXPECT_FALSE(cache_is_at_work());
  end(stream);
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, each_threads_default_stream_has_its_own) {
  begin(CU_STREAM_PER_THREAD);
  std::async(std::launch::async, [&] {
    must(cu.cuCtxSetCurrent(primary));
    begin(CU_STREAM_PER_THREAD);
    EXPECT_CU(end(CU_STREAM_PER_THREAD));
  }).get();
  EXPECT_FALSE(cache_is_at_work());
  EXPECT_CU(end(CU_STREAM_PER_THREAD));
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, one_ends_with_its_stream) {
  CUstream doomed = nullptr;
  ASSERT_CU(cu.cuStreamCreate(&doomed, CU_STREAM_NON_BLOCKING));
  begin(doomed);
  ASSERT_CU(cu.cuStreamDestroy(doomed));
  EXPECT_CU(cu.cuCtxSynchronize());
  expect_the_next_to_be_noticed();
}

TEST_F(open_captures, one_ends_with_its_context) {
  CUcontext doomed = nullptr;
  CUstream origin = nullptr;
  ASSERT_CU(cu.cuCtxCreate(&doomed, 0, 0));
  ASSERT_CU(cu.cuStreamCreate(&origin, CU_STREAM_NON_BLOCKING));
  begin(origin);
  ASSERT_CU(cu.cuCtxDestroy(doomed));
  expect_the_next_to_be_noticed();
}

}  // namespace headrace::testing
