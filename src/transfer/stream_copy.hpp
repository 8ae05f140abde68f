#pragma once

#include <cstddef>
#include <vector>

namespace headrace::transfer {

using copy_function = void (*)(void* to, const void* from, std::size_t bytes);

/// Like `memcpy`, with vector stores that go past the CPU cache: the destination is not read
/// first, and nothing is evicted for it. Call `finish_stream_copies` before others read it.
void stream_copy(void* to, const void* from, std::size_t bytes);

/// A `memcpy` that leaves the destination in the cache that all cores share, where a device reads
/// it faster than from memory or from a core's own cache. Null if the CPU cannot do that.
copy_function shared_cache_copy();

/// Orders this thread's streaming stores before its later ones.
void finish_stream_copies();

/// Each form of `stream_copy` that this CPU can run; the first is the one in use.
std::vector<copy_function> stream_copy_forms();

}  // namespace headrace::transfer
