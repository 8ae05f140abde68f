#include "trace/destination.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "trace/file.hpp"

namespace headrace::trace {
namespace {

// Takes "<label><number>" off the front of `text`.
std::optional<int> take_number(std::string_view& text, std::string_view label = {}) {
  if (!text.starts_with(label)) return std::nullopt;
  int value = 0;
  const auto [end, mistake] = std::from_chars(text.begin() + label.size(), text.end(), value);
  if (mistake != std::errc() || value < 0) return std::nullopt;
  text = {end, text.end()};
  return value;
}

std::optional<int> number_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::string_view text = value != nullptr ? value : "";
  const std::optional<int> number = take_number(text);
  return text.empty() ? number : std::nullopt;
}

}  // namespace

std::optional<job_rank> job_rank::of_this_process() {
  // A batch script has SLURM_PROCID too, and RANK can be anyone's, so each needs its size as well.
  constexpr const char* launchers[][2] = {{"RANK", "WORLD_SIZE"},
                                          {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                          {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                          {"PMI_RANK", "PMI_SIZE"},
                                          {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
  for (const auto& [rank_variable, size_variable] : launchers) {
    const std::optional<int> rank = number_in(rank_variable);
    const std::optional<int> size = number_in(size_variable);
    if (rank && size) return job_rank{*rank, *size};
  }
  if (const std::optional<int> rank = number_in("PMIX_RANK")) return job_rank{*rank};
  return std::nullopt;
}

destination::destination(const std::string& output, std::optional<job_rank> job) : job_(job) {
  std::error_code ignored;
  path_ = std::filesystem::absolute(output, ignored);
  is_folder_ = output.ends_with('/') || std::filesystem::is_directory(path_, ignored) ||
               (job && !output.ends_with(file_extension));
  if (!is_folder_ && job && job->size == 1) job_.reset();
}

std::string destination::text() const { return is_folder_ ? path_ / "" : path_; }

std::filesystem::path destination::folder() const {
  return is_folder_ ? path_ : path_.parent_path();
}

std::string destination::prefix() const { return is_folder_ ? "" : path_.stem().string() + "."; }

std::string destination::extension() const {
  return is_folder_ ? std::string(file_extension) : path_.extension().string();
}

std::filesystem::path destination::name_for(std::int64_t process_id, int attempt) const {
  const auto named = [&](const std::string& middle) {
    return folder() / (prefix() + middle + extension());
  };
  const std::string rank = job_ ? fmt::format("rank-{}", job_->rank) : "";
  if (attempt == 0 && job_) return named(rank);
  if (attempt == 0 && !is_folder_) return path_;
  const std::string process = attempt > 1 ? fmt::format("pid-{}-{}", process_id, attempt)
                                          : fmt::format("pid-{}", process_id);
  return named(job_ ? rank + "." + process : process);
}

bool destination::is_leftover(const std::string& name) const {
  if (!is_folder_ && name == path_.filename()) return !job_;
  std::string_view rest = name;
  if (!rest.starts_with(prefix())) return false;
  rest.remove_prefix(prefix().size());
  const std::optional<int> rank = take_number(rest, "rank-");
  const bool has_process = take_number(rest, rank ? ".pid-" : "pid-").has_value();
  if (has_process) take_number(rest, "-");
  if (rest != extension() || (!rank && !has_process)) return false;
  if (!job_) return true;
  // The first rank answers for those that a larger job left.
  const bool beyond_job = rank && job_->size > 0 && *rank >= job_->size;
  return rank == job_->rank || (job_->rank == 0 && beyond_job);
}

std::vector<std::filesystem::path> destination::leftovers() const {
  std::vector<std::filesystem::path> found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder(), unreadable)) {
    if (is_leftover(entry.path().filename())) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace headrace::trace
