#include "driver/device_files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <string_view>
#include <thread>

#include "os/descriptors.hpp"
#include "os/files.hpp"

namespace headrace::driver {
namespace {

// The descriptor that holds the address space refuses every mapping, with EBADFD. The other one
// refuses only this offset.
bool can_be_mapped(int descriptor) {
  void* mapped = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) return errno == EINVAL;
  munmap(mapped, 1);
  return true;
}

bool is_device_file(int descriptor) {
  constexpr std::string_view stem = "/dev/nvidia";
  std::array<char, 512> target{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  if (readlink(link.c_str(), target.data(), target.size() - 1) <= 0) return false;
  const std::string_view path = target.data();
  const std::size_t at = path.rfind(stem);
  if (at == std::string_view::npos) return false;
  const std::string_view rest = path.substr(at + stem.size());
  if (rest == "-uvm") return can_be_mapped(descriptor);
  return rest == "ctl" ||
         (!rest.empty() && rest.find_first_not_of("0123456789") == std::string_view::npos);
}

bool is_live_keeper(const std::filesystem::path& process) {
  const std::string status = os::read_file(process / "stat").value_or("");
  const std::string name = std::string(" (") + keeper_name + ") ";
  const std::size_t at = status.find(name);
  return at != std::string::npos && status[at + name.size()] != 'Z';
}

}  // namespace

std::vector<int> open_device_files() {
  std::vector<int> files = os::open_descriptors();
  std::erase_if(files, [](int each) { return !is_device_file(each); });
  return files;
}

bool leave_device_files_to(const std::string& keeper) {
  const std::vector<int> files = open_device_files();
  return !files.empty() && os::spawn_holding(files, keeper, keeper_name, std::to_string(getpid()));
}

void await_keepers() {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  std::error_code gone;
  for (std::filesystem::directory_iterator entry("/proc", gone), end; entry != end;
       entry.increment(gone)) {
    while (is_live_keeper(entry->path()) && std::chrono::steady_clock::now() < limit) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

}  // namespace headrace::driver
