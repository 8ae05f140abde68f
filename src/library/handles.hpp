#pragma once

#include <memory>

#include "driver/api.hpp"

// Owners for the driver's events and streams. Each is made in the calling thread's context.
namespace headrace::library {

struct handle_deleter {
  void operator()(CUevent event) const { driver::cu().cuEventDestroy(event); }
  void operator()(CUstream stream) const { driver::cu().cuStreamDestroy(stream); }
};

using unique_event = std::unique_ptr<CUevent_st, handle_deleter>;
using unique_stream = std::unique_ptr<CUstream_st, handle_deleter>;

inline unique_event make_event() {
  CUevent event = nullptr;
  driver::check(driver::cu().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "creating an event");
  return unique_event(event);
}

/// It does not wait for the legacy stream.
inline unique_stream make_stream() {
  CUstream stream = nullptr;
  driver::check(driver::cu().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return unique_stream(stream);
}

inline void record(const unique_event& event, CUstream stream) {
  driver::check(driver::cu().cuEventRecord(event.get(), stream), "recording an event");
}

/// Later work on `stream` waits for `event`; the host does not.
inline void order_after(CUstream stream, const unique_event& event) {
  driver::check(driver::cu().cuStreamWaitEvent(stream, event.get(), 0), "ordering two streams");
}

inline void wait_for(const unique_event& event) {
  driver::check(driver::cu().cuEventSynchronize(event.get()), "waiting for the GPU");
}

inline void wait_for(CUstream stream) {
  driver::check(driver::cu().cuStreamSynchronize(stream), "waiting for the GPU");
}

inline bool is_done(const unique_event& event) {
  return driver::cu().cuEventQuery(event.get()) == CUDA_SUCCESS;
}

}  // namespace headrace::library
