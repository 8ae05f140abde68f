#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "os/files.hpp"
#include "support/command.hpp"
#include "support/environment.hpp"
#include "support/temporary_dir.hpp"

namespace headrace::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class compare_command : public ::testing::Test {
 protected:
  // Compares a shell script. It runs in `folder`, and `$side` tells it which side it is on.
  command_result compare(const std::string& script, std::vector<std::string> options = {},
                         const std::string& input = "") {
    const std::string preamble =
        R"(cd "$0"; case $LD_PRELOAD in *headrace*) side=run;; *) side=plain;; esac; )";
    options.insert(options.begin(), {"compare", "--json", folder / "result.json"});
    options.insert(options.end(), {"--", "sh", "-c", preamble + script, folder.path()});
    return run_headrace(options, quick, input);
  }

  // For what only a shell can set up around the command, which it knows as `$0`.
  command_result in_shell(const std::string& script) {
    return run_command({"sh", "-c", script, build_dir() / "bin/headrace", folder.path()}, quick);
  }

  json result() { return json::parse(os::read_file(folder / "result.json").value()); }

  const environment_changes quick = {{"HEADRACE_RUNS", "2"}, {"HEADRACE_PHASE_RUNS", "0"}};
  const std::string subject = build_dir() / "test-bin/compare_subject";
  temporary_dir folder;
};

TEST_F(compare_command, times_phases_on_both_sides_and_passes_flags_on) {
  const auto measure = [&](const char* flag) {
    const command_result ran = run_headrace(
        {"compare", "-n", "2", "--phase-runs", "1", flag, "--json", "-", "--", subject},
        {{"FAKE_CUDA_DELAY", "cuInit:5000,cuMemAlloc:1000,cuMemcpyHtoD:100"},
         {"FAKE_CUDA_CALLS", folder / flag}});
    EXPECT_TRUE(ran.succeeded()) << ran;
    EXPECT_THAT(ran.errors, HasSubstr("sum 210\n"));
    return json::parse(ran.output);
  };
  const json cached = measure("--no-fast-pin");
  EXPECT_EQ(cached["results"], "same");
  EXPECT_EQ(cached["warnings"], json::array());
  EXPECT_EQ(cached["run"]["wall_seconds"]["samples"].size(), 2);
  EXPECT_GE(cached["plain"]["wall_seconds"]["min"], 0.027);
  EXPECT_GE(cached["plain"]["allocation_seconds"]["median"], 0.020);
  EXPECT_GT(cached["plain"]["peak_host_bytes"]["median"], 0);
  for (const char* side : {"plain", "run"}) {
    EXPECT_GE(cached[side]["startup_seconds"]["median"], 0.005) << side;
    EXPECT_GE(cached[side]["copy_seconds"]["median"], 0.002) << side;
  }

  // The runs that reached the driver with every allocation: the plain four, or else all eight.
  const auto uncached_runs = [&](const char* flag) {
    const std::string calls = os::read_file(folder / flag).value();
    int count = 0;
    for (auto at = calls.find("cuMemAlloc 20"); at != std::string::npos; ++count) {
      at = calls.find("cuMemAlloc 20", at + 1);
    }
    return count;
  };
  measure("--no-cache");
  EXPECT_EQ(uncached_runs("--no-fast-pin"), 4);
  EXPECT_EQ(uncached_runs("--no-cache"), 8);
}

TEST_F(compare_command, warms_up_then_alternates_which_side_goes_first) {
  const command_result ran =
      compare(R"(printf '%s ' $side >> order; echo "pid $$"; echo hello >&2)", {"--runs", "3"});
  EXPECT_TRUE(ran.succeeded()) << ran;
  EXPECT_EQ(os::read_file(folder / "order"), "plain run plain run run plain plain run ");
  EXPECT_THAT(ran.output, ::testing::MatchesRegex("pid [0-9]+\n")) << "shown once";
  EXPECT_THAT(ran.errors, HasSubstr("Standard output: same (1 token compared, 1 masked)"));
  EXPECT_THAT(ran.errors, HasSubstr("no gain"));
  EXPECT_THAT(ran.errors, HasSubstr("no CUDA call"));
}

TEST_F(compare_command, fails_when_output_or_ending_differs) {
  for (const char* script : {"echo $side", "echo $side >&2", "test $side = plain",
                             "test $side = plain || kill -TERM $$"}) {
    const command_result ran = compare(script);
    EXPECT_EQ(ran.exit_code, 1) << ran;
    EXPECT_THAT(ran.errors, HasSubstr("RESULTS DIFFER"));
    EXPECT_EQ(result()["results"], "differs");
  }
}

TEST_F(compare_command, takes_a_clock_that_ticks_before_the_last_run_for_what_it_is) {
  // The eighth run is the last, and is under `run`.
  const command_result ran =
      compare(R"sh(echo >> runs; echo "12:0$(($(wc -l < runs) / 8)) sum 42")sh", {"--runs", "3"});
  EXPECT_TRUE(ran.succeeded()) << ran;
  EXPECT_EQ(result()["results"], "same");
  EXPECT_EQ(result()["extra_runs"], 1);
  EXPECT_EQ(result()["run"]["wall_seconds"]["samples"].size(), 3);
}

TEST_F(compare_command, never_agrees_with_what_goes_wrong_in_only_some_runs) {
  const auto outcome_of = [&](const std::string& when, const std::string& fault) {
    const command_result ran = compare(
        "echo >> $side; n=$(wc -l < $side); echo ok; echo ok >&2; printf '\\000' > out; "
        "if [ $side = run ] && [ $((" +
            when + ")) = 1 ]; then " + fault + "; fi",
        {"--check", folder / "out"});
    EXPECT_THAT(ran.errors, HasSubstr("runs under run, and in no plain run"));
    for (const char* side : {"plain", "run"}) std::filesystem::remove(folder / side);
    return result()["results"];
  };
  for (const char* fault : {"echo wrong", "exit 3", "echo >> out", "rm out"}) {
    EXPECT_EQ(outcome_of("n == 2", fault), "not_verified") << fault;
    EXPECT_EQ(outcome_of("n % 2 == 0", fault), "differs") << fault;
  }
}

TEST_F(compare_command, leaves_out_our_own_notices) {
  compare("test $side = run && echo 'headrace: a notice' >&2; echo 'sum 42' >&2");
  EXPECT_EQ(result()["results"], "same");
}

TEST_F(compare_command, keeps_a_programs_escape_codes_off_the_terminal) {
  const command_result ran = compare(R"(test $side = run && printf '\033[2J'; true)");
  EXPECT_THAT(ran.errors, HasSubstr("\\x1"));
  EXPECT_THAT(ran.errors, Not(HasSubstr("\033")));
}

TEST_F(compare_command, says_not_verified_when_there_is_nothing_to_compare) {
  const command_result ran = compare("true");
  EXPECT_TRUE(ran.succeeded()) << ran;
  EXPECT_THAT(ran.errors, HasSubstr("not verified"));
  EXPECT_EQ(result()["results"], "not_verified");
}

TEST_F(compare_command, checks_files_and_is_not_fooled_by_a_stale_one) {
  const auto outcome_of = [&](const char* script) {
    compare(script, {"--check", folder / "out"});
    return result()["results"];
  };
  EXPECT_EQ(outcome_of("echo took $$ ms > out"), "same");
  EXPECT_EQ(outcome_of(R"(printf 'a\000b' > out)"), "same");
  EXPECT_EQ(outcome_of(R"(printf '\000%.3s' $side > out)"), "differs");
  EXPECT_EQ(outcome_of(R"(printf '\000%s' $$ > out)"), "not_verified");
  EXPECT_EQ(outcome_of("test $side = run || echo result > out"), "differs");
  EXPECT_EQ(outcome_of("echo steady"), "not_verified");
  EXPECT_EQ(os::read_file(folder / "out"), "result\n");
}

TEST_F(compare_command, gives_every_run_the_same_input) {
  compare("cat >> seen", {}, "ab");
  EXPECT_EQ(os::read_file(folder / "seen"), "abababababab");

  const command_result piped =
      in_shell(R"(seq 100000 | "$0" compare -- sh -c 'wc -l >> "$0/piped"' "$1")");
  EXPECT_EQ(os::read_file(folder / "piped"), "100000\n100000\n100000\n100000\n100000\n100000\n")
      << piped;
}

TEST_F(compare_command, is_not_held_up_by_input_that_never_ends) {
  const command_result endless = in_shell(R"(yes | "$0" compare -- head -n 2)");
  EXPECT_EQ(endless.output, "y\ny\n");
  EXPECT_THAT(endless.errors, HasSubstr("results agree"));
  const command_result silent =
      in_shell(R"(mkfifo "$1/fifo"; "$0" compare -- echo hi <> "$1/fifo")");
  EXPECT_THAT(silent.errors, HasSubstr("results agree"));
}

TEST_F(compare_command, passes_on_the_programs_own_failure) {
  const command_result ran = compare("echo oops; exit 3");
  EXPECT_EQ(ran.exit_code, 3);
  EXPECT_THAT(ran.errors, HasSubstr("fails without Headrace too"));
}

TEST_F(compare_command, stops_when_it_is_told_to) {
  const command_result ran = compare("echo >> runs; kill -TERM $PPID; exec sleep 5");
  EXPECT_EQ(ran.signal, SIGTERM) << ran;
  EXPECT_EQ(os::read_file(folder / "runs"), "\n");
}

TEST_F(compare_command, refuses_in_one_line) {
  const auto expect_one_line = [](const command_result& ran, int status, const char* cause) {
    EXPECT_EQ(ran.exit_code, status) << ran;
    EXPECT_THAT(ran.errors, ::testing::MatchesRegex(std::string("[^\n]*") + cause + "[^\n]*\n"));
  };
  expect_one_line(run_headrace({"compare", "--", "./no-such-program"}), 127, "no-such-program");
  expect_one_line(run_headrace({"compare", "--", subject}, {{"FAKE_CUDA_DEVICE", "none"}}), 4,
                  "no GPU");
  expect_one_line(compare("true", {"--runs", "1"}), 2, "--runs");
  expect_one_line(compare("true", {"--check", folder.path()}), 2, "not an ordinary file");
  expect_one_line(compare("true", {"--cache-limit", "lots"}), 2, "--cache-limit");
}

}  // namespace
}  // namespace headrace::testing
