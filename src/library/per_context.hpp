#pragma once

#include <map>
#include <mutex>

#include "driver/scopes.hpp"
#include "library/context.hpp"
#include "library/handles.hpp"

namespace headrace::library {

/// The one `T` of a context, made on first use with that context current. A device that is reset
/// gets a new one. None is ever destroyed: static objects may need it until the very end, by when
/// the driver may have shut down.
template <class T>
T& one_per_context(CUcontext context) {
  struct registry {
    std::mutex mutex;
    std::map<std::uint64_t, T> by_context_id;
  };
  static constinit thread_local std::pair<std::uint64_t, T*> latest{};

  const std::uint64_t id = id_of(context);
  if (latest.second == nullptr || latest.first != id) {
    static auto* const all = new registry;
    const std::lock_guard lock(all->mutex);
    const driver::context_scope scope(context);
    const driver::relaxed_capture_scope relaxed;
    latest = {id, &all->by_context_id.try_emplace(id).first->second};
  }
  return *latest.second;
}

/// A stream of the library's own, for work that is ready to run and that the host then waits for.
inline CUstream idle_stream(CUcontext context) {
  struct owner {
    unique_stream stream = make_stream();
  };
  return one_per_context<owner>(context).stream.get();
}

}  // namespace headrace::library
