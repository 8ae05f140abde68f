#include "compare/run_texts.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <headrace/error.hpp>

#include "os/files.hpp"
#include "os/temporary_file.hpp"

namespace headrace::compare {
namespace {

[[noreturn]] void scratch_failed(const char* doing) {
  throw error(
      fmt::format("cannot {} in the temporary folder (TMPDIR): {}", doing, std::strerror(errno)));
}

}  // namespace

os::file_descriptor scratch_file() {
  os::file_descriptor file = os::temporary_file();
  if (!file) scratch_failed("make a file");
  return file;
}

void write_scratch(const os::file_descriptor& file, std::string_view bytes) {
  if (!os::write_all(file.get(), bytes)) scratch_failed("keep a run's output");
}

run_texts::mapped_text run_texts::map(const os::file_descriptor& file, std::uint64_t offset,
                                      std::size_t size) {
  if (size == 0) return {""};
  const std::size_t before = offset % sysconf(_SC_PAGESIZE);
  const std::size_t bytes = before + size;
  void* start =
      mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file.get(), static_cast<off_t>(offset - before));
  if (start == MAP_FAILED) scratch_failed("map a run's output");
  return {{static_cast<const char*>(start) + before, size},
          {start, [bytes](void* pages) { munmap(pages, bytes); }},
          bytes};
}

void run_texts::add(const os::file_descriptor& file, std::uint64_t offset, std::size_t size) {
  texts_.push_back(map(file, offset, size));
}

void run_texts::replace(std::size_t run, std::string_view text) {
  const os::file_descriptor file = scratch_file();
  write_scratch(file, text);
  texts_[run] = map(file, 0, text.size());
}

void run_texts::drop_pages() const {
  for (std::size_t run = 0; run < runs(); ++run) drop_pages(run);
}

void run_texts::drop_pages(std::size_t run) const {
  const mapped_text& text = texts_[run];
  if (text.pages) madvise(text.pages.get(), text.mapped_bytes, MADV_DONTNEED);
}

}  // namespace headrace::compare
