#include "accelerate/warm_start/cuda_program.hpp"

#include <fcntl.h>
#include <link.h>

#include <array>
#include <cerrno>
#include <string>

#include "os/file_descriptor.hpp"

namespace headrace::accelerate {
namespace {

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool has_cuda_library() {
  const auto is_cuda = [](dl_phdr_info* library, std::size_t /*size*/, void* /*unused*/) {
    const std::string_view name = file_name_of(library->dlpi_name);
    return name.starts_with("libcuda.so") || name.starts_with("libcudart") ? 1 : 0;
  };
  return dl_iterate_phdr(is_cuda, nullptr) != 0;
}

// Section names are not loaded into memory, and survive stripping.
bool has_gpu_code() {
  const os::file_descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  const auto read_at = [&](void* into, std::size_t bytes, std::size_t offset) {
    return pread(file.get(), into, bytes, static_cast<off_t>(offset)) ==
           static_cast<ssize_t>(bytes);
  };
  ElfW(Ehdr) header{};
  ElfW(Shdr) names{};
  if (!read_at(&header, sizeof header, 0) || header.e_shnum == 0 ||
      !read_at(&names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names) ||
      names.sh_size > (1U << 24U)) {
    return false;
  }
  std::string text(names.sh_size, '\0');
  return read_at(text.data(), text.size(), names.sh_offset) &&
         text.find(".nv_fatbin") != std::string::npos;
}

}  // namespace

bool executable_uses_cuda() { return has_cuda_library() || has_gpu_code(); }

bool is_program(std::string_view name) {
  std::array<char, 4096> executable{};
  const bool known = readlink("/proc/self/exe", executable.data(), executable.size() - 1) > 0;
  return file_name_of(name) == program_invocation_short_name ||
         (known && file_name_of(name) == file_name_of(executable.data()));
}

}  // namespace headrace::accelerate
