#include "waiting/loaded_files.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <vector>

namespace headrace::waiting {
namespace {

void add_search_path(link_map* library, std::set<std::string>& folders) {
  Dl_serinfo size{};
  if (dlinfo(library, RTLD_DI_SERINFOSIZE, &size) != 0) return;
  std::vector<Dl_serinfo> space(size.dls_size / sizeof size + 1, size);
  if (dlinfo(library, RTLD_DI_SERINFO, space.data()) != 0) return;
  const Dl_serpath* first = space[0].dls_serpath;
  for (unsigned at = 0; at < size.dls_cnt; ++at) folders.emplace(first[at].dls_name);
}

// The loader does not list the folders that were missing when it looked, but they may come.
void add_listed_folders(std::string_view list, std::set<std::string>& folders) {
  for (std::size_t at = 0; at <= list.size();) {
    const std::size_t end = std::min(list.find_first_of(":;", at), list.size());
    folders.emplace(end > at ? list.substr(at, end - at) : ".");
    at = end + 1;
  }
}

}  // namespace

loaded_files::loaded_files(std::int64_t started_at) {
  std::set<std::string> paths{"/etc/ld.so.cache", "/etc/ld.so.preload"};
  std::set<std::string> names;
  std::set<std::string> folders;
  if (const char* list = std::getenv("LD_LIBRARY_PATH")) add_listed_folders(list, folders);
  for (link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    const std::string path = library->l_name;
    if (path.starts_with("linux-vdso")) continue;
    add_search_path(library, folders);
    if (path.empty()) continue;
    paths.insert(path);
    names.insert(path.substr(path.rfind('/') + 1));
  }
  for (const std::string& folder : folders) {
    for (const std::string& name : names) paths.insert((folder + '/').append(name));
  }

  // A file system that keeps whole seconds hides what happened within two of them.
  constexpr std::int64_t second = 1'000'000'000;
  for (const std::string& path : paths) {
    const std::int64_t changed_at =
        (versions_[path] = os::file_version::of(path.c_str())).changed_at;
    changed_while_loading_ |=
        changed_at + (changed_at % second == 0 ? 2 * second : 0) >= started_at &&
        changed_at < started_at + 60 * second;
  }
  versions_[program_invocation_name] = os::file_version::of("/proc/self/exe");
}

bool loaded_files::have_changed(scope which) const {
  return changed_while_loading_ || std::ranges::any_of(versions_, [&](const auto& noted) {
           return (which == all_paths || noted.first.starts_with('/')) &&
                  os::file_version::of(noted.first.c_str()) != noted.second;
         });
}

}  // namespace headrace::waiting
