#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace CLI {
class App;
}

namespace headrace::cli {

/// `--json FILE`, where `-` is standard output.
class json_output {
 public:
  void declare(CLI::App& options);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool wanted() const { return !path_.empty(); }

  /// If so, nothing else may go there: a program's output is sent to standard error instead.
  [[nodiscard]] bool takes_standard_output() const { return path_ == "-"; }

  /// Fails now, before long work, if the file could not be written later. Changes no file.
  void check_writable() const;

  /// Bytes in strings that are not UTF-8 are replaced.
  static std::string text_of(const nlohmann::ordered_json& result);

  /// Does nothing unless wanted.
  void write(const nlohmann::ordered_json& result) const;

 private:
  std::string path_;
};

}  // namespace headrace::cli
