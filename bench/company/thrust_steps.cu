#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include "kernels.hpp"

namespace company {

void sort_unique_and_scan(word* words, std::size_t count, cudaStream_t stream) {
  const auto policy = thrust::cuda::par.on(stream);
  thrust::sort(policy, words, words + count);
  thrust::inclusive_scan(policy, words, thrust::unique(policy, words, words + count), words);
}

}  // namespace company
