#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headrace::trace {

/// This process's place in a job of mpirun, srun or torchrun.
struct job_rank {
  int rank = 0;
  int size = 0;  ///< 0 if unknown

  /// From the innermost launcher's variables; nothing outside a job.
  static std::optional<job_rank> of_this_process();
};

/// Names the traces of one `-o` argument.
///
/// | `-o`    | first process    | another           | rank 2           |
/// |---------|------------------|-------------------|------------------|
/// | app.hrt | app.hrt          | app.pid-7.hrt     | app.rank-2.hrt   |
/// | out/    | out/pid-6.hrt    | out/pid-7.hrt     | out/rank-2.hrt   |
class destination {
 public:
  /// `output` is a folder if it is one already, ends in a slash, or is given to a job's rank
  /// without our extension.
  destination(const std::string& output, std::optional<job_rank> job);

  [[nodiscard]] bool is_folder() const { return is_folder_; }
  /// Absolute, and with a final slash for a folder, so that it means the same to any child.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::filesystem::path folder() const;

  /// The name to try after `attempt` others were taken: by another process of this job, or by one
  /// with the same id on another machine.
  [[nodiscard]] std::filesystem::path name_for(std::int64_t process_id, int attempt) const;

  /// Existing files that this job's processes could name, or that would be mistaken for theirs.
  /// A rank sees only its own, since the others are being written just now.
  [[nodiscard]] std::vector<std::filesystem::path> leftovers() const;

 private:
  [[nodiscard]] std::string prefix() const;
  [[nodiscard]] std::string extension() const;
  [[nodiscard]] bool is_leftover(const std::string& name) const;

  std::filesystem::path path_;
  std::optional<job_rank> job_;
  bool is_folder_;
};

}  // namespace headrace::trace
