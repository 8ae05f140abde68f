#include "machine/profile_store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <headrace/error.hpp>

#include "os/files.hpp"

namespace headrace::machine {
namespace {

constexpr off_t largest_profile_bytes = 1 << 20;

// "NVIDIA H100 80GB" as "nvidia-h100-80gb", whatever the locale.
std::string file_name_part(std::string_view text) {
  std::string part;
  for (char letter : text.substr(0, 100)) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    const bool plain = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    part += plain ? letter : '-';
  }
  return part;
}

int newest_saved_driver(std::string_view gpu_name) {
  const std::string prefix = file_name_part(gpu_name) + "-cuda-";
  int newest = 0;
  std::error_code ignored;  // no folder, no profiles
  for (const auto& entry :
       std::filesystem::directory_iterator(cache_folder() + "/headrace", ignored)) {
    const std::string name = entry.path().filename();
    int major = 0;
    int minor = 0;
    if (name.starts_with(prefix) && name.ends_with(".json") &&
        std::sscanf(name.c_str() + prefix.size(), "%3d.%2d", &major, &minor) == 2) {
      newest = std::max(newest, major * 1000 + minor * 10);
    }
  }
  return newest;
}

}  // namespace

std::string cache_folder() {
  // The XDG rules say to ignore a relative path.
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return cache;
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] != '\0' ? std::string(home) + "/.cache" : "";
}

profile read_profile(const std::string& path) {
  const os::file_descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    throw error(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  const bool plausible = S_ISREG(status.st_mode) && status.st_size <= largest_profile_bytes;
  try {
    return profile_from_json(plausible ? os::read_from_start(file.get()) : "");
  } catch (const error& broken) {
    throw error(fmt::format("{}: {}", path, broken.what()));
  }
}

std::string profile_path(std::string_view gpu_name, int driver_version) {
  const std::string folder = cache_folder();
  if (folder.empty()) return "";
  return fmt::format("{}/headrace/{}-cuda-{}.{}.json", folder, file_name_part(gpu_name),
                     driver_version / 1000, driver_version % 1000 / 10);
}

std::string save_profile(const profile& costs) {
  std::string path = profile_path(costs.gpu_name, costs.driver_version);
  if (path.empty()) throw error("cannot save the profile: set XDG_CACHE_HOME or HOME");
  std::error_code ignored;  // opening the file then fails, with the cause
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);

  // A program under `run` may be reading the old one.
  std::string draft = path + ".XXXXXX";
  const os::file_descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file || !os::write_all(file.get(), profile_to_json(costs)) ||
      fchmod(file.get(), 0644) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    if (file) unlink(draft.c_str());
    throw error(fmt::format("cannot save the profile as {}: {}", path, std::strerror(cause)));
  }
  return path;
}

found_profile find_profile(std::string_view gpu_name, int driver_version) {
  if (driver_version == 0) driver_version = newest_saved_driver(gpu_name);
  found_profile found{typical_profile(), profile_path(gpu_name, driver_version)};
  if (access(found.path.c_str(), F_OK) != 0) return found;
  try {
    found.costs = read_profile(found.path);
  } catch (const error& broken) {
    found.problem = broken.what();
  }
  return found;
}

}  // namespace headrace::machine
