#include "accelerate/standby/destructors.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace headrace::accelerate {
namespace {

void no_destructor() {}

bool has_segment_at(const dl_phdr_info& library, ElfW(Word) type, ElfW(Addr) address) {
  return std::ranges::any_of(
      std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const ElfW(Phdr) & segment) {
        return segment.p_type == type &&
               address - library.dlpi_addr - segment.p_vaddr < segment.p_memsz;
      });
}

// The loader has made a page read-only if the RELRO segment reaches its end.
void overwrite(const dl_phdr_info& library, ElfW(Addr) & word, ElfW(Addr) value) {
  const auto page_bytes = static_cast<ElfW(Addr)>(getpagesize());
  const ElfW(Addr) page = reinterpret_cast<ElfW(Addr)>(&word) & ~(page_bytes - 1);
  void* const start = reinterpret_cast<void*>(page);
  if (word == value || mprotect(start, page_bytes, PROT_READ | PROT_WRITE) != 0) return;
  word = value;
  if (has_segment_at(library, PT_GNU_RELRO, page + page_bytes - 1)) {
    mprotect(start, page_bytes, PROT_READ);
  }
}

// The loader reads these entries only when the time has come.
int empty_destructors(dl_phdr_info* library, std::size_t /*size*/, void* address) {
  if (!has_segment_at(*library, PT_LOAD, reinterpret_cast<ElfW(Addr)>(address))) return 0;
  for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<ElfW(Dyn)*>(library->dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_FINI_ARRAYSZ) overwrite(*library, entry->d_un.d_ptr, 0);
      if (entry->d_tag != DT_FINI) continue;
      overwrite(*library, entry->d_un.d_ptr,
                reinterpret_cast<ElfW(Addr)>(&no_destructor) - library->dlpi_addr);
    }
  }
  return 1;
}

}  // namespace

void skip_destructors_of(const void* address) noexcept {
  dl_iterate_phdr(empty_destructors, const_cast<void*>(address));
}

}  // namespace headrace::accelerate
