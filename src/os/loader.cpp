#include "os/loader.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <initializer_list>
#include <span>

// The linker's name for the ELF header of the file that it makes.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace headrace::os {

dlsym_function loader_dlsym() noexcept {
  // No guarded static: other libraries' constructors get here with the loader's lock held.
  static constinit std::atomic<void*> cached{nullptr};
  void* found = cached.load(std::memory_order_relaxed);
  if (found == nullptr) {
    // Asking for a version passes over replacements, which have none. The oldest name of each
    // architecture exists in every glibc, so the look-up leaves no error for `dlerror`.
#if defined(__aarch64__)
    constexpr const char* oldest = "GLIBC_2.17";
#else
    constexpr const char* oldest = "GLIBC_2.2.5";
#endif
    for (const char* version : {oldest, "GLIBC_2.34"}) {
      if (found == nullptr) found = dlvsym(RTLD_DEFAULT, "dlsym", version);
    }
    cached.store(found, std::memory_order_relaxed);
  }
  return reinterpret_cast<dlsym_function>(found);
}

// `dladdr` would also search the file's symbols, of which PyTorch's have tens of thousands.
const char* file_holding(const void* address) noexcept {
  struct search {
    ElfW(Addr) address;
    const char* path;
  } wanted{reinterpret_cast<ElfW(Addr)>(address), ""};
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* data) {
    search& sought = *static_cast<search*>(data);
    for (const ElfW(Phdr) & segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
      const ElfW(Addr) offset = sought.address - file->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
      sought.path = file->dlpi_name;
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &wanted);
  return wanted.path;
}

[[gnu::no_sanitize("address", "thread")]] void page_in_own_code() noexcept {
  const auto base = reinterpret_cast<ElfW(Addr)>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  const ElfW(Addr) bias = __ehdr_start.e_type == ET_DYN ? base : 0;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_R) == 0) continue;
    const auto* start = reinterpret_cast<const volatile char*>(bias + segment.p_vaddr);
    for (std::size_t at = 0; at < segment.p_memsz; at += 4096) static_cast<void>(start[at]);
  }
}

}  // namespace headrace::os
