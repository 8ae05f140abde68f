// Note [Finding runs in a log]
//
// A line is a row of the open table, a header, one of nvprof's "==pid==" banners, or other text,
// which is ignored. Banners are often lost in pasting, so nothing depends on them: a run also ends
// where a table starts that it already has. Lines with a launcher's rank label may be interleaved,
// and each rank has a reader of its own.

#include "import/nvprof/log.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <map>
#include <utility>

#include "import/common.hpp"
#include "import/nothing_to_read.hpp"
#include "import/nvprof/line.hpp"
#include "import/nvprof/run_builder.hpp"

namespace headrace::import::nvprof {
namespace {

// "integral" does not name a Tegra.
bool has_word_starting(std::string_view lower, std::string_view start) {
  for (auto at = lower.find(start); at != std::string_view::npos; at = lower.find(start, at + 1)) {
    if (at == 0 || !std::isalpha(static_cast<unsigned char>(lower[at - 1]))) return true;
  }
  return false;
}

std::optional<std::string_view> text_after(std::string_view line, std::string_view label) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  return trimmed(line.substr(at + label.size()));
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::max<std::int64_t>(number, 0);
}

/// Why a file without a single row may have none.
struct hints {
  bool nvprof = false;
  bool metrics = false;
  bool nsys_stats = false;
  std::string error;
};

class log_reader {
 public:
  log_reader(std::optional<int> rank, std::vector<trace::recording>& runs, hints& seen)
      : rank_(rank), runs_(runs), hints_(seen) {}

  void read(std::string_view line, std::uint64_t number) {
    const table::line_kind kind = table_ ? table_->take(line) : table::line_kind::other;
    if (kind == table::line_kind::row) return add_row(number);
    if (kind == table::line_kind::broken) {
      return warn(fmt::format("line {} is cut or wrapped, and was left out", number));
    }
    if (contains(line, "GPU activities:") || contains(line, "API calls:")) {
      table headless = table::plain_summary();
      if (headless.take(line) == table::line_kind::row) {
        table_ = std::move(headless);
        return add_row(number);
      }
    }
    if (std::optional<table> opened = table::from_header(line)) return open(std::move(*opened));
    if (!read_banner(line)) read_other(line);
  }

  void end_run() {
    if (run_.empty()) return;
    surroundings& around = around_[process_];
    around.names_tegra = names_tegra_;
    around.started_late = started_late_;
    runs_.push_back(std::exchange(run_, {}).finish(around));
    runs_.back().process_id = process_;
    runs_.back().rank = rank_;
    around.warnings.clear();
    check_process_count(runs_.size());
  }

 private:
  void open(table opened) {
    if (opened.kind() == table_kind::trace && run_.has_trace_like(opened)) end_run();
    if (opened.kind() == table_kind::summary) {
      // Before CUDA 9 a table has no Type column, and a banner says what it is about.
      if (!opened.has(column::type) && announced_ == section::unknown &&
          run_.has_summary_of(section::gpu) && run_.has_summary_of(section::calls)) {
        end_run();
      }
      section_ = section::unknown;
      enter(std::exchange(announced_, section::unknown));
    }
    table_ = std::move(opened);
  }

  void enter(section part) {
    if (in_ranges_) part = section::skipped;
    if (part != section_ && run_.has_summary_of(part)) end_run();
    section_ = part;
  }

  void add_row(std::uint64_t number) {
    if (table_->kind() == table_kind::trace) {
      if (!run_.add_trace_row(*table_))
        warn(fmt::format("line {} is neither a call nor GPU work, and was left out", number));
      return;
    }
    if (table_->kind() == table_kind::managed) return run_.add_managed_row(*table_);
    const std::string type = lower_case(table_->text(column::type));
    if (contains(type, "gpu activities")) {
      enter(section::gpu);
    } else if (contains(type, "api calls")) {
      enter(section::calls);
    } else if (contains(type, "openacc") || contains(type, "openmp") || contains(type, "range")) {
      section_ = section::skipped;
    } else if (!type.empty()) {
      throw trace::format_error(fmt::format("\"{}\" is not a type of row that nvprof writes",
                                            shortened(table_->text(column::type))));
    }
    run_.add_summary_row(*table_, section_);
  }

  bool read_banner(std::string_view line) {
    const std::optional<std::string_view> marked = text_after(line, "==");
    const std::optional<std::string_view> said = marked ? text_after(*marked, "== ") : marked;
    if (!said) return false;
    const std::int64_t process = leading_number(*marked);
    if (around_.size() > most_processes_noted) around_.clear();

    if (const auto command = text_after(*said, "Profiling application:")) {
      begin_results(process, true);
      around_[process].program = shortened(command->substr(0, command->find_first_of(" ,;\t\"")));
    } else if (said->starts_with("Profiling result")) {
      begin_results(process, process != process_);
    } else if (said->starts_with("API calls")) {
      announced_ = section::calls;
    } else if (said->starts_with("NVTX result")) {
      in_ranges_ = true;  // each range lists its share of the same calls again
    } else if (said->starts_with("Metric result") || said->starts_with("Event result")) {
      hints_.metrics = true;
      table_.reset();
    } else if (contains(*said, "Unified Memory Profiling is not supported on the underlying")) {
      around_[process].no_managed_profiling = true;
    } else if (contains(*said, "records have invalid timestamps")) {
      around_[process].warnings.assign({"nvprof dropped some records, so the totals are too low"});
    } else if (said->starts_with("Error:") || contains(*said, "nvprof is not supported") ||
               contains(*said, "ERR_NVGPUCTRPERM")) {
      if (hints_.error.empty()) hints_.error = shortened(*said);
    } else if (!said->starts_with("NVPROF is profiling")) {
      return false;
    }
    hints_.nvprof = true;
    return true;
  }

  void begin_results(std::int64_t process, bool new_run) {
    if (new_run) end_run();
    process_ = process;
    in_ranges_ = false;
    announced_ = section::unknown;
    table_.reset();
  }

  void read_other(std::string_view line) {
    line = trimmed(line);
    if (const auto count = text_after(line, "Total CPU Page faults:"); count && !run_.empty()) {
      run_.add_cpu_faults(static_cast<std::uint64_t>(leading_number(*count)));
    } else if (line.starts_with("Device \"") && line.ends_with(")\"")) {
      run_.add_device(line.substr(8, line.size() - 9));
    }
    const std::string lower = lower_case(line);
    if (has_word_starting(lower, "tegra") || has_word_starting(lower, "jetson")) {
      names_tegra_ = true;
    }
    if (contains(lower, "--profile-from-start off")) started_late_ = true;
    if (contains(lower, "metric name")) hints_.metrics = true;
    if (contains(lower, "total time (ns)")) hints_.nsys_stats = true;
  }

  void warn(std::string warning) {
    constexpr std::size_t most_warnings = 5;
    std::vector<std::string>& warnings = around_[process_].warnings;
    if (warnings.size() < most_warnings) warnings.push_back(std::move(warning));
  }

  static constexpr std::size_t most_processes_noted = 1U << 16U;

  std::optional<int> rank_;
  std::vector<trace::recording>& runs_;
  hints& hints_;

  std::map<std::int64_t, surroundings> around_;  ///< by process: warnings come before results
  bool names_tegra_ = false;
  bool started_late_ = false;

  std::int64_t process_ = 0;
  run_builder run_;
  std::optional<table> table_;
  section section_ = section::unknown;
  section announced_ = section::unknown;
  bool in_ranges_ = false;
};

std::string why_no_rows(const hints& seen) {
  if (seen.metrics) {
    return "this log holds metrics but no timings; run nvprof without --metrics and --events";
  }
  if (!seen.error.empty()) return fmt::format("nvprof gave no timings, but \"{}\"", seen.error);
  if (seen.nvprof) return "this nvprof log holds no CUDA activity: its tables are missing or empty";
  if (seen.nsys_stats) {
    return "it is the output of `nsys stats`; name the .sqlite file that lies beside the report";
  }
  return not_a_profile();
}

}  // namespace

std::vector<trace::recording> read_log(input& text) {
  std::vector<trace::recording> runs;
  hints seen;
  std::map<std::optional<int>, log_reader> readers;
  std::uint64_t number = 0;
  while (const std::optional<std::string_view> line = text.take_line()) {
    ++number;
    if (trimmed(*line).empty()) continue;
    const bare_line bare = strip_line(*line);
    // A program's own "12: ..." lines look like labels too, and must not each get a reader.
    if (bare.rank && !readers.contains(bare.rank) && !contains(bare.text, "==") &&
        !contains(bare.text, "Name")) {
      continue;
    }
    try {
      readers.try_emplace(bare.rank, bare.rank, runs, seen).first->second.read(bare.text, number);
      check_process_count(readers.size());
    } catch (const trace::format_error& failure) {
      throw trace::format_error(fmt::format("line {}: {}", number, failure.what()));
    }
  }
  for (auto& [rank, reader] : readers) reader.end_run();
  if (runs.empty()) throw nothing_to_read(why_no_rows(seen));
  return runs;
}

}  // namespace headrace::import::nvprof
