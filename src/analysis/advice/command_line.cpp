#include "analysis/advice/command_line.hpp"

#include <algorithm>

#include "analysis/python_sites.hpp"

namespace headrace::analysis {
namespace {

constexpr const char* unknown_script = "SCRIPT";

// `multiprocessing` starts its workers with `python -c`, which no user could run again.
bool is_spawned_worker(const trace::recording& recorded) {
  return std::ranges::any_of(recorded.python_stacks, [](const auto& numbered) {
    return std::ranges::any_of(numbered.second, [](const trace::frame& each) {
      return each.file.ends_with("multiprocessing/spawn.py");
    });
  });
}

// The main thread's stacks begin in the script, though a profiler may have cut them short.
std::string script_on_the_stacks(const trace::recording& recorded) {
  std::string script = unknown_script;
  for (const auto& [number, stack] : recorded.python_stacks) {
    if (stack.empty() || !is_users_python(stack.back())) continue;
    script = stack.back().file;
    if (stack.back().function == "<module>") break;
  }
  return script;
}

}  // namespace

command_line command_line_of(const trace::recording& recorded) {
  const std::optional<trace::python_facts>& python = recorded.python;
  std::string program =
      python && !python->interpreter.empty() ? python->interpreter : recorded.program;
  if (program.empty()) program = python ? "python" : "./app";

  command_line line{.words = {program}, .left_out = recorded.arguments_left_out};
  if (recorded.arguments) {
    line.words.insert(line.words.end(), recorded.arguments->begin(), recorded.arguments->end());
    line.left_out = 0;
  } else if (python && !python->script.empty()) {
    line.words.insert(line.words.end(), python->script.begin(), python->script.end());
  } else if (python && is_spawned_worker(recorded)) {
    line = {.words = {program, unknown_script}};
  } else if (python && !line.left_out) {
    line.words.push_back(script_on_the_stacks(recorded));
  }
  return line;
}

}  // namespace headrace::analysis
