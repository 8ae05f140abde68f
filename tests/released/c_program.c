/* The C interface as released. */

#include <headrace/headrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) require(condition, #condition)
#define REQUIRE_OK(call) REQUIRE((call) == HEADRACE_OK)

enum { mebibyte = 1 << 20 };

static void require(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "no longer true: %s (%s)\n", condition, headrace_last_error());
  exit(1);
}

static void round_trip(headrace_device_pool* pool, headrace_pinned_pool* pinned) {
  void* device = NULL;
  void* host = NULL;
  char back[6] = "";
  REQUIRE_OK(headrace_device_allocate(pool, &device, sizeof back, NULL));
  REQUIRE_OK(headrace_pinned_allocate(pinned, &host, sizeof back));
  memcpy(host, "hello", sizeof back);
  const headrace_copy_request upload = {host, device, sizeof back};
  REQUIRE_OK(headrace_copy_batch(&upload, 1, NULL));
  REQUIRE_OK(headrace_pinned_deallocate_on(pinned, host, NULL));
  REQUIRE_OK(headrace_copy(device, back, sizeof back, NULL));
  REQUIRE(strcmp(back, "hello") == 0);
  REQUIRE_OK(headrace_device_mark_used(pool, device, NULL));
  REQUIRE_OK(headrace_device_deallocate(pool, device, NULL));
  REQUIRE(headrace_device_deallocate_on_own_stream(pool, device) == HEADRACE_MISUSE);
  REQUIRE_OK(headrace_pinned_allocate(pinned, &host, 1));
  REQUIRE_OK(headrace_pinned_deallocate(pinned, host));
}

int main(void) {
  /* Bindings for other languages spell these numbers out, and rely on the order of the fields. */
  REQUIRE(HEADRACE_OK == 0 && HEADRACE_OUT_OF_MEMORY == 1 && HEADRACE_MISUSE == 2);
  REQUIRE(HEADRACE_CUDA_ERROR == 3 && HEADRACE_OTHER_ERROR == 4 && HEADRACE_CURRENT_DEVICE == -1);
  REQUIRE(HEADRACE_BACKING_AUTOMATIC == 0 && HEADRACE_BACKING_VIRTUAL_MEMORY == 1);
  REQUIRE(HEADRACE_BACKING_PLAIN == 2 && offsetof(headrace_pool_statistics, remaps) == 88);
  REQUIRE(offsetof(headrace_device_pool_options, share_only_when_full) == 44);

  headrace_warm_up* started = NULL;
  REQUIRE_OK(headrace_warm_up_start(&started, 0));
  REQUIRE_OK(headrace_warm_up_finish(started));
  round_trip(NULL, NULL);

  /* The sizes are the release's, as in a program that was not compiled again. */
  const size_t limit = (size_t)4 * mebibyte;
  const headrace_device_pool_options options = {
      .struct_size = 48, .limit_bytes = limit, .backing = HEADRACE_BACKING_PLAIN};
  const headrace_pinned_pool_options pinned_options = {.struct_size = 16, .limit_bytes = limit};
  headrace_pool_statistics held = {.struct_size = 96};
  headrace_device_pool* pool = NULL;
  headrace_pinned_pool* pinned = NULL;
  void* too_large = NULL;
  REQUIRE_OK(headrace_device_pool_create(&pool, HEADRACE_CURRENT_DEVICE, &options));
  REQUIRE_OK(headrace_pinned_pool_create(&pinned, 0, &pinned_options));
  REQUIRE_OK(headrace_device_pool_reserve(pool, mebibyte));
  REQUIRE_OK(headrace_pinned_pool_reserve(pinned, mebibyte));
  round_trip(pool, pinned);
  REQUIRE(headrace_device_allocate(pool, &too_large, 2 * limit, NULL) == HEADRACE_OUT_OF_MEMORY);

  REQUIRE_OK(headrace_device_pool_trim(pool, 0));
  REQUIRE_OK(headrace_device_pool_statistics(pool, &held));
  REQUIRE(held.limit_bytes == limit && held.reserved_bytes == 0 && held.growths > 0);
  REQUIRE_OK(headrace_pinned_pool_trim(pinned, 0));
  REQUIRE_OK(headrace_pinned_pool_statistics(pinned, &held));
  REQUIRE(held.live_blocks == 0 && held.peak_reserved_bytes >= mebibyte);
  headrace_device_pool_destroy(pool);
  headrace_pinned_pool_destroy(pinned);
  return 0;
}
