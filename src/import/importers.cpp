#include "import/importers.hpp"

#include "import/common.hpp"
#include "import/nsight.hpp"
#include "import/nvprof/log.hpp"
#include "import/pytorch.hpp"
#include "import/spooled_file.hpp"
#include "trace/file.hpp"

namespace headrace::import {
namespace {

contents import_own_trace(const opened_file& file) {
  contents own;
  own.recordings.push_back(trace::read_trace([&](std::span<char> into) {
    const std::size_t copied = file.bytes.peek().copy(into.data(), into.size());
    file.bytes.skip(copied);
    return copied;
  }));
  return own;
}

bool is_sqlite(std::string_view head) {
  using namespace std::string_view_literals;
  return head.starts_with("SQLite format 3\0"sv);
}

contents import_nsight(const opened_file& file) {
  if (!file.plain_file.empty()) return {read_nsight(file.plain_file, file.on_progress), true};
  return {read_nsight(spooled_file(file.bytes).path(), file.on_progress), true};
}

constexpr importer importer_table[] = {
    {.description = "a trace from `headrace record`",
     .stored = encoding::binary,
     .accepts = trace::is_trace_file,
     .is_certain = trace::is_trace_file,
     .read = import_own_trace},
    {.description = "an SQLite export of Nsight Systems",
     .stored = encoding::binary,
     .accepts = is_sqlite,
     .is_certain = is_sqlite,
     .read = import_nsight},
    {.description = "JSON from the PyTorch profiler",
     .stored = encoding::text,
     .accepts = looks_like_json,
     .is_certain = [](std::string_view head) { return contains(head, "\"deviceProperties\""); },
     .read = [](const opened_file& file) { return contents{read_pytorch(file.bytes)}; }},
    // Last, because its tables can stand anywhere in any text.
    {.description = "nvprof's tables as text or CSV",
     .stored = encoding::text,
     .accepts = [](std::string_view /*head*/) { return true; },
     .is_certain = [](std::string_view head) { return contains(head, "== Profiling result"); },
     .read = [](const opened_file& file) { return contents{nvprof::read_log(file.bytes)}; }},
};

}  // namespace

std::span<const importer> all_importers() { return importer_table; }

std::string not_a_profile() {
  std::string message = "it is not a profile that Headrace reads: ";
  for (const importer& each : importer_table) {
    const bool last = &each == &all_importers().back();
    message += (last ? "or " : "") + std::string(each.description) + (last ? "" : ", ");
  }
  return message + ". Text must be UTF-8, or UTF-16 with a byte-order mark";
}

}  // namespace headrace::import
