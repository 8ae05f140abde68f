#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "analysis/analyze.hpp"
#include "support/command.hpp"
#include "support/environment.hpp"
#include "support/temporary_dir.hpp"
#include "trace/file.hpp"

namespace headrace::testing {

#define HEADRACE_ONLY_ON_FAKE_DRIVER() \
  if (!on_fake_driver()) GTEST_SKIP() << "needs the fake driver"

inline std::string recorded_programs() { return build_dir() / "test-bin/recorded_programs"; }

inline trace::recording read_trace_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return trace::read_trace([&](std::span<char> into) {
    file.read(into.data(), static_cast<std::streamsize>(into.size()));
    return static_cast<std::size_t>(file.gcount());
  });
}

inline std::vector<trace::event> events_of(const trace::recording& run, trace::event_kind kind) {
  std::vector<trace::event> found;
  run.events.for_each([&](const trace::event& each) {
    if (each.kind == kind) found.push_back(each);
  });
  return found;
}

/// For each event of that kind, whether it has the flag.
inline std::vector<bool> flagged(const trace::recording& run, trace::event_kind kind,
                                 std::uint16_t flag) {
  std::vector<bool> found;
  for (const trace::event& each : events_of(run, kind)) found.push_back(each.has(flag));
  return found;
}

inline const analysis::finding* finding_in(const analysis::result& result, std::string_view id) {
  const auto found = std::ranges::find(result.findings, id, &analysis::finding::id);
  return found != result.findings.end() ? &*found : nullptr;
}

/// Records the programs in programs/.
class recording_test : public ::testing::Test {
 protected:
  /// Makes the fake driver's calls take about as long as a real one's.
  void use_realistic_costs() {
    environment["FAKE_CUDA_DELAY"] =
        "cuInit:20000,context:30000,cuMemAlloc:50,cuMemFree:50,pinned-mib:500,pageable-mib:150,"
        "link-mib:20,pool-growth:300,page-fault:100,maintenance:500,cuMemGetInfo:8,"
        "cuMemsetD8Async:4,cuMemcpyDtoH:10";
  }

  command_result record(const std::string& program, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"record", "-o", trace_path});
    flags.insert(flags.end(), {"--", recorded_programs(), program});
    return run_headrace(flags, environment);
  }

  trace::recording trace_of(const std::string& program,
                            const std::vector<std::string>& flags = {}) {
    const command_result done = record(program, flags);
    EXPECT_TRUE(done.succeeded()) << done.errors;
    return read_trace_file(trace_path);
  }

  analysis::result explain(const std::string& program, const std::vector<std::string>& flags = {}) {
    return analysis::analyze(trace_of(program, flags), machine::typical_profile());
  }

  temporary_dir folder;
  std::filesystem::path trace_path = folder / "app.hrt";
  environment_changes environment;
};

}  // namespace headrace::testing
