#include "analysis/timing/background_startup.hpp"

namespace headrace::analysis {

void background_startup::see(const step& call) {
  const trace::event& what = call.what;
  if (!first_thread_ && call.starts_driver()) first_thread_ = what.thread;
  if (call.submits_work() || call.is(trace::event_kind::allocate)) {
    threads_[what.thread].works = true;
  }
  if (call.is(trace::event_kind::init) || call.is(trace::event_kind::context_create)) {
    threads_[what.thread].starting_seconds += to_seconds(what.duration_ns());
    starting_seconds_ += call.startup;
  }
}

std::optional<own_warm_up> background_startup::found_in(const trace::recording& recorded) const {
  if (!recorded.process || first_thread_ == static_cast<std::uint32_t>(recorded.process_id)) {
    return std::nullopt;
  }
  double awaited = 0;
  bool any_works = false;
  for (const auto& [thread, use] : threads_) {
    if (use.works || thread != first_thread_) awaited += use.starting_seconds;
    any_works = any_works || use.works;
  }
  if (!any_works || awaited >= starting_seconds_ * 0.99) return std::nullopt;
  return own_warm_up{starting_seconds_, awaited};
}

}  // namespace headrace::analysis
