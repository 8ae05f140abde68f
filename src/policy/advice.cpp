#include "policy/advice.hpp"

namespace headrace::policy {

std::vector<std::string> advice::flags() const {
  std::vector<std::string> words;
  if (warm_start) {
    words.emplace_back("--warm-start");
    if (warm_start->device != 0) {
      words.insert(words.end(), {"--warm-device", std::to_string(warm_start->device)});
    }
    if (!warm_start->program.empty()) {
      words.insert(words.end(), {"--warm-program", warm_start->program});
    }
  }
  if (connections > 0) words.insert(words.end(), {"--connections", std::to_string(connections)});
  if (hold_driver) words.emplace_back("--hold-driver");
  if (prefetch) words.emplace_back("--prefetch");
  return words;
}

}  // namespace headrace::policy
