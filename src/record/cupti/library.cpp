#include "record/cupti/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "driver/api.hpp"
#include "os/loader.hpp"
#include "record/stacks/modules.hpp"

namespace headrace::record {
namespace {

constexpr int newest_major = 13;

void* open_library(const std::string& path) { return dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL); }

std::vector<std::string> likely_folders() {
  std::vector<std::string> folders;
  // Python's wheels are on no search path. CUDA 13's share a folder, and CUDA 12's have one each.
  if (const std::string runtime = loaded_library_path("libcudart.so"); !runtime.empty()) {
    const std::string beside = runtime.substr(0, runtime.rfind('/') + 1);
    folders = {beside, beside + "../../cuda_cupti/lib/"};
  }
  const char* const toolkits[] = {std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"),
                                  std::getenv("CONDA_PREFIX"), "/usr/local/cuda"};
  for (const char* toolkit : toolkits) {
    if (toolkit == nullptr || *toolkit == '\0') continue;
    for (const char* folder : {"/lib64/", "/extras/CUPTI/lib64/", "/lib/"}) {
      folders.push_back(std::string(toolkit) + folder);
    }
  }
  return folders;
}

void* find_cupti() {
  if (void* loaded = loaded_library_named("libcupti.so")) return loaded;
  const std::vector<std::string> folders = likely_folders();
  for (int major = std::min(driver::cu().version / 1000, newest_major); major >= 12; --major) {
    const std::string name = "libcupti.so." + std::to_string(major);
    if (void* found = open_library(name)) return found;
    for (const std::string& folder : folders) {
      if (void* found = open_library(folder + name)) return found;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<cupti_library> cupti_library::load(const std::string& chosen) {
  void* library = chosen.empty() ? find_cupti() : open_library(chosen);
  cupti_library table;
  bool complete = library != nullptr;
#define HEADRACE_CUPTI_FIND(name)                                                         \
  if (complete)                                                                           \
    table.name = reinterpret_cast<decltype(&::name)>(os::loader_dlsym()(library, #name)); \
  complete = table.name != nullptr;
  HEADRACE_CUPTI_FUNCTIONS(HEADRACE_CUPTI_FIND)
#undef HEADRACE_CUPTI_FIND
  dlerror();  // our failed attempts are no error of the program's
  return complete ? std::optional(table) : std::nullopt;
}

bool cupti_library::has_known_records() const {
  // CUDA 12.0 says 18, as does 11.8, whose records begin alike. From 13.0 on the form is 130000.
  std::uint32_t version = 0;
  cuptiGetVersion(&version);
  return version >= 18 && version / 10'000 <= newest_major;
}

std::string cupti_library::describe(CUptiResult result) const {
  const char* text = nullptr;
  cuptiGetResultString(result, &text);
  return text != nullptr ? text : "error " + std::to_string(result);
}

}  // namespace headrace::record
